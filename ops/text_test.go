package ops_test

import (
	"testing"

	"github.com/ortgo/ortgo/internal/testing/modeltest"
)

func TestStrings(t *testing.T) {
	lone("StringConcat", "y", nil, modeltest.Of([]string{"a", "b"}, 2, 1), wordList("x", "")).Expect(t, modeltest.Of([]string{"ax", "a", "bx", "b"}, 2, 2))
	lone("StringSplit", "y,n", modeltest.Attrs{"maxsplit": int64(1)}, wordList(" a  b c", "")).
		Expect(t, modeltest.Of([]string{"a", "b c", "", ""}, 2, 2), modeltest.Ints(2, 0))
	lone("StringNormalizer", "y", modeltest.Attrs{"stopwords": []string{"THE"}, "case_change_action": "UPPER"}, wordList("The", "été")).Expect(t, wordList("ÉTÉ"))
	lone("StringNormalizer", "y", nil, wordList("\xff")).Refused(t, "not UTF-8")
	for _, pattern := range []string{"a|a[.]", `a|\Qa.`} {
		lone("RegexFullMatch", "y", modeltest.Attrs{"pattern": pattern}, wordList("a.", "ab", "a\n")).Expect(t, modeltest.Of([]bool{true, false, false}))
	}
	lone("RegexFullMatch", "y", modeltest.Attrs{"pattern": "a)(b"}, wordList("ab")).Refused(t, "regexp")
	lone("com.microsoft.Tokenizer", "y", modeltest.Attrs{"mark": int64(0), "mincharnum": int64(2), "pad_value": "#", "separators": []string{" ", ","}},
		wordList("ab,é cd", "x")).Expect(t, modeltest.Of([]string{"ab", "cd", "#", "#"}, 2, 2))
	lone("com.microsoft.MurmurHash3", "y", nil, wordList("", "hello")).Expect(t, modeltest.Of([]uint32{0, 0x248bfa47}))
}

func TestTfIdfWeighsByPlaceInPool(t *testing.T) {
	attrs := modeltest.Attrs{
		"mode": "TFIDF", "min_gram_length": int64(1), "max_gram_length": int64(2), "max_skip_count": int64(1),
		"pool_strings": []string{"a", "a", "b"}, "ngram_counts": []int64{0, 1}, "ngram_indexes": []int64{2, 0}, "weights": []float32{10, 0.5},
	}
	x := wordList("a", "a", "b", "a", "c", "b")
	lone("TfIdfVectorizer", "y", attrs, x).Expect(t, modeltest.Of([]float32{1.5, 0, 30}))
	lone("TfIdfVectorizer", "y", withAttrs(attrs, modeltest.Attrs{"ngram_counts": []int64{0, 2}}), x).Refused(t, "whole n-grams")
}
