package oip

import (
	"bytes"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

// samples has each datatype's extremes, as JSON, as raw bytes, and as InferTensorContents.
var samples = []struct {
	datatype, json string
	raw            []byte
	contents       Message
}{
	{"BOOL", "true,false", []byte{1, 0}, Field(1, 1, 0)},
	{"UINT8", "0,255", []byte{0, 255}, Field(4, 0, 255)},
	{"UINT16", "1,65535", Raw[uint16](1, 65535), Field(4, []byte{1, 0xff, 0xff, 3})},
	{"UINT32", "1,4294967295", Raw[uint32](1, math.MaxUint32), Field(4, []byte{1, 0xff, 0xff, 0xff, 0xff, 15})},
	{"UINT64", "1,18446744073709551615", Raw[uint64](1, math.MaxUint64), Field(5, 1, -1)},
	{"INT8", "-128,127", Raw[int8](-128, 127), Field(2, -128, 127)},
	{"INT16", "-32768,32767", Raw[int16](-32768, 32767), Field(2, -32768, 32767)},
	{"INT32", "-2147483648,2147483647", Raw[int32](math.MinInt32, math.MaxInt32), Field(2, math.MinInt32, math.MaxInt32)},
	{"INT64", "-1,9007199254740993", Raw[int64](-1, 1<<53+1), Field(3, -1).With(3, []byte{0x81, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x10})},
	{"FP16", "-1.5,65504", Raw[uint16](0xbe00, 0x7bff), nil},
	{"BF16", `-1.5,"Infinity"`, Raw[uint16](0xbfc0, 0x7f80), nil},
	{"FP32", "0.1,3.4028235e+38", Raw[float32](0.1, math.MaxFloat32), Field(6, float32(0.1)).With(6, Raw[float32](math.MaxFloat32))},
	{"FP32", `-0.0,"-Infinity"`, Raw[uint32](1<<31, 0xff800000), nil},
	{"FP64", "0.1,5e-324", Raw(0.1, 5e-324), Field(7, Raw(0.1, 5e-324))},
	{"BYTES", `"","é\n\""`, []byte("\x00\x00\x00\x00\x04\x00\x00\x00é\n\""), Field(8, "", "é\n\"")},
}

func jsonRequest(datatype, shape, rest string) []byte {
	return fmt.Appendf(nil, `{"inputs":[{"name":"x","datatype":%q,"shape":[%s],%s}]}`, datatype, shape, rest)
}

func protoInput(datatype string, shape ...any) Message {
	return Field(fieldName, "x").With(fieldDatatype, datatype).With(fieldShape, shape...)
}

func firstTensor(request *Request, err error) (*tensor.Tensor, error) {
	if err != nil {
		return nil, err
	}
	return request.Inputs[0].Tensor()
}

func TestEveryDatatypeInEveryForm(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range samples {
		seen[s.datatype] = true
		binary := jsonRequest(s.datatype, "1,2", fmt.Sprintf(`"parameters":{"binary_data_size":%d}`, len(s.raw)))
		forms := map[string]func() (*Request, error){
			"flat": func() (*Request, error) { return ParseJSON(jsonRequest(s.datatype, "1,2", `"data":[`+s.json+`]`), nil) },
			"nested": func() (*Request, error) {
				return ParseJSON(jsonRequest(s.datatype, "1,2", `"data": [ [`+s.json+`] ]`), nil)
			},
			"binary":    func() (*Request, error) { return ParseJSON(binary, s.raw) },
			"unaligned": func() (*Request, error) { return ParseJSON(binary, slices.Concat([]byte{0}, s.raw)[1:]) },
			"raw": func() (*Request, error) {
				return ParseProto(Field(fieldInputs, protoInput(s.datatype, 1, 2)).With(fieldRawInputs, s.raw))
			},
		}
		if s.contents != nil {
			forms["contents"] = func() (*Request, error) {
				return ParseProto(Field(fieldInputs, protoInput(s.datatype, []byte{1, 2}).With(fieldContents, s.contents)))
			}
		}
		for form, parse := range forms {
			x, err := firstTensor(parse())
			if err != nil {
				t.Errorf("%s, %s: %v", s.datatype, form, err)
				continue
			}
			response := Response{Model: "m", Version: "1", ID: "7", Outputs: []Output{{Wanted{"a", false}, x}, {Wanted{"b", true}, x}}}
			parts, err := response.JSON()
			want := fmt.Sprintf(`{"model_name":"m","model_version":"1","id":"7","outputs":[{"name":"a","datatype":%q,"shape":[1,2],"data":[%s]},`+
				`{"name":"b","datatype":%[1]q,"shape":[1,2],"parameters":{"binary_data_size":%[3]d}}]}`, s.datatype, s.json, len(s.raw))
			if err != nil || string(parts[0]) != want || !bytes.Equal(parts[1], s.raw) {
				t.Errorf("%s, %s: got %q, %v; want %s and %q", s.datatype, form, parts, err, want, s.raw)
			}
			response.Outputs = response.Outputs[:1]
			parts, err = response.Proto()
			message := Field(1, "m").With(2, "1").With(3, "7").With(5, Field(1, "a").With(2, s.datatype).With(3, []byte{1, 2})).With(6, s.raw)
			if got := bytes.Join(parts, nil); err != nil || !bytes.Equal(got, message) {
				t.Errorf("%s, %s: got %q, %v; want %q", s.datatype, form, got, err, message)
			}
		}
	}
	if len(seen) != len(datatypes) {
		t.Errorf("%d of %d datatypes have a sample", len(seen), len(datatypes))
	}
}

func TestJSONThatClientsWrite(t *testing.T) {
	for request, want := range map[string]string{
		string(jsonRequest("FP32", "3", `"data":[NaN,Infinity,-Infinity]`)):                                                                 `[3],"data":["NaN","Infinity","-Infinity"]`,
		string(jsonRequest("INT32", "2", `"data":[3.0,1e2]`)):                                                                               `[2],"data":[3,100]`,
		string(jsonRequest("BOOL", "2", `"data":[1,0]`)):                                                                                    `[2],"data":[true,false]`,
		string(jsonRequest("INT8", "", `"data":[5]`)):                                                                                       `[],"data":[5]`,
		string(jsonRequest("INT8", "", `"data":5`)):                                                                                         `[],"data":[5]`,
		string(jsonRequest("FP32", "2,0", `"data":[[],[]]`)):                                                                                `[2,0],"data":[]`,
		string(jsonRequest("FP32", "0,2", `"parameters":{"binary_data_size":0}`)):                                                           `[0,2],"data":[]`,
		string(jsonRequest("BYTES", "1", `"data":["\ud83d\ude00"],"parameters":null`)):                                                      `[1],"data":["😀"]`,
		`{"id":null,"x":{"y":[{}]},"inputs":[{"data":[1],"shape":[1],"datatype":"FP64",` + "\r\n\t" + `"name":"x","parameters":{"a":1}}]} `: `[1],"data":[1]`,
	} {
		x, err := firstTensor(ParseJSON([]byte(request), nil))
		if err != nil {
			t.Errorf("%s: %v", request, err)
			continue
		}
		if parts, err := (&Response{Outputs: []Output{{Tensor: x}}}).JSON(); err != nil || !strings.Contains(string(parts[0]), want) {
			t.Errorf("%s: got %s, %v; want %s", request, parts, err, want)
		}
	}
}

func TestAnOutputOverrulesTheRequestOnBinaryData(t *testing.T) {
	request, err := ParseJSON([]byte(`{"outputs":[{"name":"a"},{"name":"b","parameters":{"binary_data":false}}],"parameters":{"binary_data_output":true}}`), nil)
	if want := []Wanted{{"a", true}, {"b", false}}; err != nil || !slices.Equal(request.Outputs, want) {
		t.Errorf("got %v, %v; want %v", request, err, want)
	}
}

func TestJSONCannotCarryArbitraryBytes(t *testing.T) {
	x, _ := tensor.Of([]string{"a", "\xff"}, 2)
	if _, err := (&Response{Outputs: []Output{{Wanted{Name: "y"}, x}}}).JSON(); err == nil || !strings.Contains(err.Error(), `"y": element 1 is not UTF-8`) {
		t.Errorf("got %v", err)
	}
}

var badJSON = []struct {
	text         []byte
	binary, want string
}{
	{nil, "", "ends after 0 bytes"},
	{[]byte("[]"), "", `"[]" at byte 0, where { should be`},
	{[]byte(`{"id":7}`), "", "where a string should be"},
	{[]byte(`{"id":"` + strings.Repeat("<", maxWord) + `"}`), "", "a string of 16386 bytes at byte 6"},
	{jsonRequest("FP32", "1", `"data":[0.`+strings.Repeat("0", maxWord)+`]`), "", "not a value of FP32"},
	{[]byte(`{"id":"7`), "", "where a string should be"},
	{[]byte(`{"inputs":[]}` + "\x00"), "", "Inference-Header-Content-Length must give the JSON's length, 13"},
	{[]byte(`{"a":` + strings.Repeat("[", 1000)), "", "nests more than"},
	{[]byte(`{"inputs":[{"name":"x","datatype":"FP32","data":[1]}]}`), "", `input "x": it has no shape`},
	{[]byte(`{"inputs":[{"shape":[],"datatype":"FP32","data":[1]}]}`), "", "it has no name"},
	{[]byte(`{"outputs":[{"name":"y","parameters":{"classification":3}}]}`), "", "classification extension"},
	{[]byte(`{"outputs":[` + strings.Repeat("{},", maxTensors) + "{}]}"), "", "more than 4096"},
	{jsonRequest("float", "1", `"data":[1]`), "", `datatype "float" is none of`},
	{jsonRequest("FP32", "-1", `"data":[1]`), "", "the dimension -1"},
	{jsonRequest("FP32", "1.5", `"data":[1]`), "", "where a whole number should be"},
	{jsonRequest("FP32", strings.Repeat("1,", maxRank)+"1", `"data":[1]`), "", "more than 64 dimensions"},
	{jsonRequest("FP32", "2147483647,2147483647,2147483647", `"data":[1]`), "", "too many elements"},
	{jsonRequest("FP32", "3", `"data":[1,2]`), "", "the shape [3] has 3 elements, but the data has 2"},
	{jsonRequest("FP32", "1", `"data":[1,2]`), "", "but the data has 2"},
	{jsonRequest("FP32", "2,3", `"data":[[1,2],[3,4],[5,6]]`), "", "2 items along axis 1"},
	{jsonRequest("FP32", "2", `"data":[[1],[2]]`), "", "where a number, a string or a boolean should be"},
	{jsonRequest("FP32", "2", `"data":[1,]`), "", "where a number"},
	{jsonRequest("FP32", "2", `"data":[1,null]`), "", "element 1 is null, which is not a value of FP32"},
	{jsonRequest("FP32", "1", `"data":["1"]`), "", "not a value of FP32"},
	{jsonRequest("FP32", "1", `"data":[1e39]`), "", "not a value of FP32"},
	{jsonRequest("FP16", "1", `"data":[70000]`), "", "not a value of FP16"},
	{jsonRequest("INT8", "1", `"data":[128]`), "", "not a value of INT8"},
	{jsonRequest("INT64", "1", `"data":[0.5]`), "", "not a value of INT64"},
	{jsonRequest("INT64", "1", `"data":[9223372036854775808]`), "", "not a value of INT64"},
	{jsonRequest("UINT64", "1", `"data":[-1]`), "", "not a value of UINT64"},
	{jsonRequest("BOOL", "1", `"data":[2]`), "", "not a value of BOOL"},
	{jsonRequest("BYTES", "1", `"data":[2]`), "", "not a value of BYTES"},
	{jsonRequest("BYTES", "1", `"data":["\q"]`), "", "invalid character"},
	{jsonRequest("FP32", "1", `"parameters":{}`), "", "either data or"},
	{jsonRequest("FP32", "1", `"data":[1],"parameters":{"binary_data_size":4}`), "1234", "either data or"},
	{jsonRequest("FP32", "1", `"parameters":{"binary_data_size":4}`), "123", "3 bytes are left"},
	{jsonRequest("FP32", "1", `"parameters":{"binary_data_size":-4}`), "1234", "binary_data_size is -4"},
	{jsonRequest("FP32", "1", `"parameters":{"binary_data_size":4}`), "12345", "1 more bytes"},
	{jsonRequest("FP32", "2", `"parameters":{"binary_data_size":4}`), "1234", "2 elements of 4 bytes, but the data has 4 bytes"},
	{jsonRequest("BOOL", "1", `"parameters":{"binary_data_size":1}`), "\x02", "a BOOL is 0 or 1"},
	{jsonRequest("BYTES", "1", `"parameters":{"binary_data_size":5}`), "\xff\xff\xff\xffa", "ends within element 0"},
	{jsonRequest("BYTES", "2", `"parameters":{"binary_data_size":4}`), "\x00\x00\x00\x00", "but the data has 1"},
}

var badProto = []struct {
	message Message
	want    string
}{
	{Field(fieldID, make([]byte, maxWord+1)), "a string of 16385 bytes"},
	{Message{0x0a, 5, 'a'}, "cut off"},
	{Field(fieldInputs, protoInput("FP32", 1), protoInput("FP32", 1)).With(fieldRawInputs, "1234"), "2 inputs, but 1 raw_input_contents"},
	{Field(fieldInputs, protoInput("FP32", 1).With(fieldContents, Field(6, float32(1)))).With(fieldRawInputs, "1234"), "excludes raw_input_contents"},
	{Field(fieldInputs, protoInput("FP32", 1)), "but the data has 0"},
	{Field(fieldInputs, protoInput("FP32", -1)), "the dimension -1"},
	{Field(fieldInputs, protoInput("FP32", 1).With(fieldContents, Field(3, 1))), "must be in fp32_contents"},
	{Field(fieldInputs, protoInput("FP32", 1).With(fieldContents, Field(6, 1))), "wire type"},
	{Field(fieldInputs, protoInput("FP32", 1).With(fieldContents, Field(6, "123"))), "cut off"},
	{Field(fieldInputs, protoInput("FP16", 1).With(fieldContents, Field(6, float32(1)))), "must be in raw_input_contents"},
	{Field(fieldInputs, protoInput("UINT8", 1).With(fieldContents, Field(4, 256))), "not a value of UINT8"},
	{Field(fieldParameters, Field(1, "sequence_id").With(2, Field(2, 1))), "sequence extension"},
	{Field(fieldInputs, protoInput("FP32", 1).With(fieldTensorParameters, Field(1, "shared_memory_region"))), "shared memory extension"},
	{bytes.Repeat(Field(fieldInputs, ""), maxTensors+1), "more than 4096"},
}

func TestBadRequestsNameTheCause(t *testing.T) {
	expect := func(request any, err error, want string) {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q: got %v, want %q", request, err, want)
		}
	}
	for _, c := range badJSON {
		_, err := firstTensor(ParseJSON(c.text, []byte(c.binary)))
		expect(c.text, err, c.want)
	}
	for _, c := range badProto {
		_, err := firstTensor(ParseProto(c.message))
		expect([]byte(c.message), err, c.want)
	}
}

func TestParsingAllocatesNoElements(t *testing.T) {
	const count = 1 << 20
	for _, claimed := range []int{count, 64 * count, 1} {
		text := jsonRequest("FP64", fmt.Sprint(claimed), `"data":[0`+strings.Repeat(",0", count-1)+"]")
		message := Field(fieldInputs, protoInput("INT64", claimed).With(fieldContents, Field(3, make([]byte, count))))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, errJSON := ParseJSON(text, nil)
		_, errProto := ParseProto(message)
		runtime.ReadMemStats(&after)
		if agrees := claimed == count; (errJSON == nil) != agrees || (errProto == nil) != agrees {
			t.Errorf("shape [%d]: got %v and %v", claimed, errJSON, errProto)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 64<<10 {
			t.Errorf("shape [%d]: parsing allocated %d bytes", claimed, allocated)
		}
	}
}

// FuzzRequest checks that a request that parses has tensors within its estimate, and that these survive the way back.
func FuzzRequest(f *testing.F) {
	for _, s := range samples {
		f.Add(jsonRequest(s.datatype, "2", `"data":[`+s.json+`]`), []byte(nil))
		f.Add([]byte(Field(fieldInputs, protoInput(s.datatype, 2).With(fieldContents, s.contents))), []byte(nil))
	}
	for _, c := range badJSON {
		f.Add(c.text[:min(len(c.text), 300)], []byte(c.binary))
	}
	for _, c := range badProto {
		f.Add([]byte(c.message[:min(len(c.message), 300)]), []byte(nil))
	}
	f.Fuzz(func(t *testing.T, text, binary []byte) {
		request, err := ParseJSON(text, binary)
		if err != nil {
			request, err = ParseProto(text)
			if err != nil {
				return
			}
		}
		for _, in := range request.Inputs {
			if limit := 17 * int64(len(text)+len(binary)); in.Bytes() > limit {
				t.Fatalf("%d bytes would be allocated", in.Bytes())
			}
			x, err := in.Tensor()
			if err != nil {
				continue
			}
			parts, err := (&Response{Outputs: []Output{{Wanted{"x", true}, x}}}).JSON()
			if err != nil {
				t.Fatal(err)
			}
			again, err := firstTensor(ParseJSON(bytes.Replace(parts[0], []byte("outputs"), []byte("inputs"), 1), parts[1]))
			if data, _ := new(Response).rawOf(again); err != nil || again.String() != x.String() || !bytes.Equal(data, parts[1]) {
				t.Fatalf("%v came back as %v, %v", x, again, err)
			}
		}
	})
}
