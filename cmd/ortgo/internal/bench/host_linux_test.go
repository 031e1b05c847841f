package bench

import "testing"

func TestCPUName(t *testing.T) {
	for info, want := range map[string]string{
		"model\t\t: 1\nmodel name\t: AMD EPYC: 7\nmodel name\t: other\n": "AMD EPYC: 7",
		"CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n":                   "implementer 0x41 part 0xd0c",
		"": "",
	} {
		if got := cpuNameIn(info); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
