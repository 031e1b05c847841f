package inputs

import (
	"encoding/binary"
	"testing"
	"unicode/utf16"
)

func asUTF16(order binary.AppendByteOrder, text string) string {
	var file []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		file = order.AppendUint16(file, unit)
	}
	return string(file)
}

func TestOneTableSavedInManyWays(t *testing.T) {
	for way, file := range map[string]string{
		"plain":                 "1.5,-2\n3,4000\n",
		"no last newline":       "1.5,-2\n3,4000",
		"Excel's UTF-8":         "\ufeffa,b\r\n1.5,-2\r\n3,4000\r\n",
		"mark before data":      "\ufeff1.5,-2\r\n3,4000\r\n",
		"Excel's Unicode text":  asUTF16(binary.LittleEndian, "\ufeffa\tb\r\n1.5\t-2\r\n3\t4000\r\n"),
		"big-endian UTF-16":     asUTF16(binary.BigEndian, "\ufeff1.5,-2\n3,4000\n"),
		"German":                "Länge;b\r\n1,5;-2\r\n3;4000\r\n",
		"old Mac":               "1.5,-2\r3,4000\r",
		"semicolons and points": "1.5;-2\n3;4000\n",
		"Swedish minus":         "1,5;\u22122\n3;4000\n",
		"tabs and commas":       "1,5\t-2\n3\t4000\n",
		"quoted commas":         "\"a;1\",\"b\"\n\"1,5\",\"-2\"\n\"3\",\"4000\"\n",
		"separator hint":        "sep=|\n1.5|-2\n3|4000\n",
		"spaces and gaps":       "\n a , b\n1.5 , -2\n\n+3, 4e3\n\n",
		"trailing separators":   "a,b,\n1.5,-2,\n3,4000,\n",
		"numpy.savetxt":         "# a b\n1.500e+00 -2.000e+00\n3.000e+00  4.000e+03\n",
		"comments and header":   "# exported today\n# by hand\na,b\n1.5,-2\n3,4000\n",
		"header with a hash":    "# of rooms,b\n1.5,-2\n3,4000\n",
		"pandas":                ",a,b\n0,1.5,-2\n1,3.0,4000\n",
		"pandas without names":  ",0,1\n0,1.5,-2\n1,3.0,4000\n",
		"pandas, saved twice":   "Unnamed: 0,a,b\n0,1.5,-2\n1,3.0,4000\n",
		"R":                     "\"\",\"a\",\"b\"\n\"1\",1.5,-2\n\"2\",3,4000\n",
	} {
		t.Run(way, func(t *testing.T) {
			loadCase{"x float32 ? 2", "a.csv", file, "float32[2 2] 1.5 -2 3 4000", ""}.check(t, Loader{})
		})
	}
}

var tableCases = []loadCase{
	{"x float32 ?", "a.csv", "1\n2\n", "float32[2] 1 2", ""},
	{"x float32 ? 2", "a.csv", "1\n2\n", "float32[1 2] 1 2", ""},
	{"x int8 ? 1 2 2", "a.csv", "1,2,3,4\n5,6,7,8\n", "int8[2 1 2 2] 1 2 3 4 5 6 7 8", ""},
	{"x int8 ? 3", "a.csv:c,1-2", "a,b,c,kind\n1,2,3,cat\n", "int8[1 3] 3 1 2", ""},
	{"x int8 ? 1; y string ?", "a.csv", "id,y,x\n7,\"a, \"\"b\"\"\",1\n", `int8[1 1] 1; string[1] a, "b"`, `no inputs named ["id"]`},
	{"x int64 ?", "a.csv", "9007199254740993\n2.0\n", "int64[2] 9007199254740993 2", ""},
	{"x bool ? 2", "a.csv", "TRUE,0\n", "bool[1 2] true false", ""},

	{"x float32 ? 2", "a.csv", "1,\nn/a,2\n", "float32[2 2] 1 NaN NaN 2", "NaN: 2 in all, the first at line 1, column 2"},
	{"x float32 ? 2", "a.csv", "1,16777217\n", "float32[1 2] 1 1.6777216e+07", "rounded to float32: 1 in all"},
	{"x float32 ? 2", "a.csv", "1,2\n,\n,\n", "float32[1 2] 1 2", "empty rows after line 1"},
	{"x float32 ? ?", "a.csv", "1,2,\n", "float32[1 2] 1 2", "column 3 is empty"},
	{"x float32 ?", "a.csv", "1\n\n2\n", "float32[2] 1 2", "the first being line 2"},
	{"x float32 ?", "a.csv", "l.5\n2\n", "float32[1] 2", "line 1 is read as a header"},
	{"x float32 ? 2", "a.csv", "0,1\n0.5,2\n", "float32[1 2] 0.5 2", "line 1 is read as a header"},
	{"x float32 ? 2", "a.csv", "0,1\n1,0\n", "float32[2 2] 0 1 1 0", "line 1 is read as data"},
	{"x string ?", "a.csv", "a\nb\n", "string[2] a b", "line 1 is read as data"},
	{"x float32 ? 2", "a.csv", "1.200;2\n", "float32[1 2] 1.2 2", "could mark thousands"},

	{"x float32 ? 1; y float32 ? 1", "a.csv", "x;y\n1.200;2,5\n", `!line 2, column 1 ("x"): "1.200" has a point`, ""},
	{"x float32 ? 2", "a.csv", "\"1,200\",2\n", "!may be a decimal one or mark thousands", ""},
	{"x float32 ? 2", "a.csv", "3,2\n\"1,200.5\",2\n", "!has thousands separators", ""},
	{"x float32 ? 2", "a.csv", "3;2\n1\u00a0200,5;2\n", "!has thousands separators", ""},
	{"x float32 ? 2", "a.csv", "Report,\na,b\n1,2\n", "!starts with a title", ""},
	{"x float32 ? 2", "a.csv", "a,b,kind\n1,2,cat\n", `!column 3 ("kind"): "cat" is not a number; leave that column out`, ""},
	{"x float32 ? 2", "a.csv", "a,2020\n1,2\n", "!--csv-header yes or no", ""},
	{"x string ?; y int8 ?", "a.csv", "v,w\na,b\n", `!line 1 holds ["v" "w"], not a header with the inputs' names ["x" "y"]`, ""},
	{"x float32 ? 2", "a.csv", "1,2,3\n", "!is 1 by 3", ""},
	{"x float32 ? 2", "a.csv", "1,2\n3\n", "!line 2 has 1 cells, but line 1 has 2", ""},
	{"x float32 ? 2", "a.csv", "1,2\n\"3,4\n", "!line 2 has a stray or unclosed quote", ""},
	{"x float32 ? 2", "a.csv", "a,b\n", "!there is no data", ""},
	{"x float32 ? 2", "a.csv:a,3", "a,b\n1,2\n", `!there is no column "3"`, ""},
	{"x float32 ? 1", "a.csv:a", "a,a\n1,2\n", `!several columns are named "a"`, ""},
	{"x int32 ? 2", "a.csv", "1,2.5\n", "!line 1, column 2: 2.5 is not a whole number", ""},
	{"x int32 ? 2", "a.csv", "1,\n", "!missing, which int32 cannot express", ""},
	{"x string ?", "a.csv", "x\nZ\xfcrich\n", "!line 2 is not UTF-8", ""},
	{"x float32 ? 2", "a.csv", asUTF16(binary.BigEndian, "1,2\n"), "!UTF-16 with a byte-order mark", ""},

	{"Monthly_Charges int8 ?; _2nd_größe__m_ int8 ?; a+b int8 ?", "a.csv", "a+b,2nd größe (m),Monthly Charges\n1,2,3\n", "int8[1] 3; int8[1] 2; int8[1] 1", ""},
	{"a_b int8 ?; age_ int8 ?", "a.csv", "a b,a_b,Age \n1,2,3\n", "int8[1] 2; int8[1] 3", `no inputs named ["a b"]`},
	{"a_b string ?", "a.csv", "a b\nc\n", "string[1] c", ""},
	{"a int8 ?; A int8 ?", "a.csv", "A,b\n1,2\n", "int8[1] 1", `no inputs named ["b"]`},
	{"a_b int8 ?; c int8 ?", "a.csv", "a b,a-b,c\n1,2,3\n", `!any of ["a b" "a-b"] could be the input "a_b"`, ""},
	{"x string ?; y int8 ?", "a.csv", "y, x\n1, Oslo\n", "string[1] Oslo; int8[1] 1", ""},
	{"x string ?; y int8 ?", "a.csv", "y,x\n1, Oslo\n", "string[1]  Oslo; int8[1] 1", "spaces around a text"},

	{"x int8 ? 2", "a.csv", "b,a\n1,2\n", "int8[1 2] 1 2", `in the order ["b" "a"]`},
	{"x int8 ? 2", "a.csv", "f1,f0\n1,2\n", "!not in the order of their numbers", ""},
	{"x int8 ? 2", "a.csv:f0,f1", "f1,f0\n1,2\n", "int8[1 2] 2 1", ""},
	{"x int8 ?", "a.csv", "id,x\n1,5\n2,6\nTotal,11\n", "int8[2] 5 6", "line 4 holds totals"},
	{"x int8 ?", "a.csv", "id,x\n1,5\n2,6\nTotal,12\n", "!--csv-footer yes", ""},
}

func TestTables(t *testing.T) {
	checkAll(t, tableCases)
	loadCase{"x int8 ?", "a.csv", "id,x\n1,5\nTotal,5\n", "int8[2] 5 5", ""}.check(t, Loader{Footer: new(false)})
	loadCase{"x int8 ?", "a.csv", "1\n2\n", "int8[1] 1", ""}.check(t, Loader{Footer: new(true)})
	loadCase{"x int8 ?", "a.csv", "1\n", "!there is no data", ""}.check(t, Loader{Footer: new(true)})
	loadCase{"x int8 ? 2", "a.csv", "a,2020\n1,2\n", "int8[1 2] 1 2", ""}.check(t, Loader{Header: new(true)})
	loadCase{"x float32 ? 2", "a.csv", "0,1\n0.5,2\n", "float32[2 2] 0 1 0.5 2", ""}.check(t, Loader{Header: new(false)})
}
