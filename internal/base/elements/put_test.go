package elements

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/tensor"
)

func TestPutTextLosesNothingInSilence(t *testing.T) {
	const outside, fraction, word = "outside the range", "not a whole number", "not a number"
	for dtype, cases := range map[tensor.DType]map[string]string{
		tensor.Bool:  {"1": "true", "False": "false", "2": outside, "-1": outside, "0.5": fraction},
		tensor.Int4:  {"-8": "-8", "7": "7", "8": outside, "-9": outside},
		tensor.Uint8: {"255": "255", "-0": "0", "2.55e2": "255", "256": outside, "-1": outside, "0x10": word, "1_0": word, "+-1": word},
		tensor.Int64: {
			"-9223372036854775808": "-9223372036854775808", "+9223372036854775807.0": "9223372036854775807", "9223372036854775808": outside,
			"9.007199254740993e15": "too large to be exact", "NaN": fraction, "-inf": outside, "1.5": fraction,
			"1e-400": fraction, "1.00000000000000001": fraction, "4503599627370496.5": fraction, "1200e-2": "12",
		},
		tensor.Uint64:       {"18446744073709551615": "18446744073709551615", "18446744073709551616": outside},
		tensor.Float16:      {"65504": "65504", "65520.0": outside, "2049": "would become 2048", "0.1": "0.099975586", "-inf": "-Inf"},
		tensor.Float32:      {"3.5e38": outside, "16777217": "would become", "16777217.0": "1.6777216e+07", "nan": "NaN"},
		tensor.Float64:      {"1e400": outside, "\u22121.5": "-1.5"},
		tensor.Float8E4M3FN: {"448": "448", "500.0": outside, "inf": outside},
		tensor.Float6E2M3:   {"7.7": "7.5", "7.75": outside, "-0.125": "-0.125", "inf": outside},
		tensor.Float6E3M2:   {"28": "28", "-30.0": outside, "0.0625": "0.0625", "nan": outside},
		tensor.Float4E2M1:   {"6": "6", "8.0": outside, "-100.0": outside, "nan": outside},
		tensor.Float8E8M0:   {"0.25": "0.25", "-0.25": outside},
	} {
		x, _ := tensor.New(dtype)
		list, _ := Of(x)
		for text, want := range cases {
			if err := list.PutText(0, text); err != nil && (!strings.Contains(want, " ") || !strings.Contains(err.Error(), want)) {
				t.Errorf("%s as %v: %v; want %s", text, dtype, err, want)
			} else if got := fmt.Sprint(list.At(0)); err == nil && got != want {
				t.Errorf("%s as %v is %s, want %s", text, dtype, got, want)
			}
		}
	}
}
