package openai

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"math"

	"github.com/ortgo/ortgo/pipeline"
)

// RerankRequest is the body for /v1/rerank.
type RerankRequest struct {
	Common
	Query           *string `json:"query"`
	Documents       Texts   `json:"documents"`
	Top             *int    `json:"top_n"`
	ReturnDocuments *bool   `json:"return_documents"`
	DocumentTokens  *int    `json:"max_tokens_per_doc"`
	Truncate        bool    `json:"truncate"`
	// Truncation is Jina's name for Truncate.
	Truncation bool `json:"truncation"`
	// Some clients send these two as null, or with their default.
	RankFields *[2]string `json:"rank_fields"`
	Chunks     *int       `json:"max_chunks_per_doc"`
}

// Check is for Request.
func (r *RerankRequest) Check() error {
	switch {
	case r.Query == nil:
		return errors.New(`"query" must be a string`)
	case len(*r.Query) > MaxTextBytes:
		return fmt.Errorf(`"query" has %d bytes, but this server takes at most %d`, len(*r.Query), MaxTextBytes)
	case len(r.Documents) == 0:
		return errors.New(`"documents" must be a list of one or more texts`)
	case r.Top != nil && *r.Top < 1, r.DocumentTokens != nil && *r.DocumentTokens < 1:
		return errors.New(`"top_n" and "max_tokens_per_doc" must be at least 1`)
	case r.RankFields != nil && *r.RankFields != [2]string{"text"}, r.Chunks != nil && *r.Chunks != 1:
		return errors.New(`this server ranks by one chunk of the field "text", so it does not support "rank_fields" or "max_chunks_per_doc"`)
	}
	return nil
}

// Truncates reports whether the request lets texts be cut.
func (r *RerankRequest) Truncates() bool {
	return r.Truncate || r.Truncation || r.DocumentTokens != nil
}

// Ranking is the answer to a RerankRequest.
type Ranking struct {
	ID      string   `json:"id"`
	Model   string   `json:"model"`
	Results []Result `json:"results"`
	Usage   Usage    `json:"usage"`
}

// Result is a document's place in the request, with its score.
type Result struct {
	Index    int      `json:"index"`
	Score    float64  `json:"relevance_score"`
	Document Document `json:"document,omitzero"`
}

// Answer ranks the documents by their logits. Clients expect scores from 0 to 1, whatever the model's own activation is.
func (r *RerankRequest) Answer(model string, logits []float32, tokens int) Ranking {
	ranking := Ranking{ID: rand.Text(), Model: model, Usage: Usage{tokens, tokens}}
	for _, ranked := range pipeline.Rank(logits, *cmp.Or(r.Top, new(0))) {
		result := Result{Index: ranked.Index, Score: 1 / (1 + math.Exp(-float64(ranked.Score)))}
		if r.ReturnDocuments == nil || *r.ReturnDocuments {
			result.Document.Text = &r.Documents[ranked.Index]
		}
		ranking.Results = append(ranking.Results, result)
	}
	return ranking
}
