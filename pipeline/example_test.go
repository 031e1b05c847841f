package pipeline_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ortgo/ortgo/pipeline"
)

func ExampleEmbedder() {
	ctx := context.Background()
	e, err := pipeline.NewEmbedder(ctx, "hf:Xenova/all-MiniLM-L6-v2")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = e.Close() }()

	var report pipeline.Report
	vectors, err := e.Embed(ctx, []string{"A cat sits on the mat.", "Stocks fell today."}, pipeline.WithReport(&report))
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(len(vectors), "vectors of", e.Dimensions(), "numbers;", len(report.Truncated), "texts were cut")
}
