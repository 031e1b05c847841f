//go:build !noasm

package isa

import "golang.org/x/sys/unix"

// hasBF16 reads what package cpu does not report.
func hasBF16() bool {
	const hwcap2, bf16 = 26, 1 << 14 // AT_HWCAP2, HWCAP2_BF16

	entries, _ := unix.Auxv() // none means no
	for _, entry := range entries {
		if entry[0] == hwcap2 {
			return entry[1]&bf16 != 0
		}
	}
	return false
}
