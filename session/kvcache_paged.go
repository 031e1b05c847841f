package session

import (
	"context"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/runtime"
	"github.com/ortgo/ortgo/tensor"
)

// pagedStore keeps sequences in pages, each of which holds backend.PageTokens tokens of every layer.
type pagedStore struct {
	*runtime.Paging
	feed   feed
	budget *limit.Budget
	runner *Runner
	// batch is what the runner's kernels read.
	batch backend.Cache
	// owners counts the slots that have each page, by its first element.
	owners map[*float32]int
	spare  [][]float32

	waiting, pass []Append
	rows          []row
}

type pagedSlot struct{ pages [][]float32 }

func newPagedStore(s *Session, paging *runtime.Paging, budget *limit.Budget) (_ *pagedStore, err error) {
	p := &pagedStore{Paging: paging, feed: s.decoder.newFeed(paging.LeftPadded), budget: budget, owners: map[*float32]int{}}
	p.batch.Starts = paging.Starts
	p.runner, err = s.runnerWithDefaults([]RunOption{WithOutputs(s.decoder.Logits)}, runtime.FrameConfig{Cache: &p.batch})
	return p, err
}

func pagesFor(tokens int) int { return (tokens - 1 + backend.PageTokens) / backend.PageTokens }

func (p *pagedStore) pageBytes() int64 { return limit.Product(p.PageLen, 4) }

func (p *pagedStore) newPage() (page []float32, err error) {
	if last := len(p.spare) - 1; last >= 0 {
		page, p.spare = p.spare[last], p.spare[:last]
	} else if err := p.budget.Allocate(p.pageBytes(), func() { page = aligned.Make[float32](p.PageLen) }); err != nil {
		return nil, err
	}
	p.owners[&page[0]] = 1
	return page, nil
}

func (p *pagedStore) release(page []float32) {
	p.owners[&page[0]]--
	if p.owners[&page[0]] == 0 {
		delete(p.owners, &page[0])
		p.spare = append(p.spare, page)
	}
}

func (p *pagedStore) reserve(s *Slot, tokens int) error {
	if err := p.budget.Allows(limit.Product((tokens-1)/backend.PageTokens+1, p.PageLen, 4)); err != nil {
		return err
	}
	pages := &s.paged.pages
	if next := s.Len() / backend.PageTokens; next < len(*pages) && p.owners[&(*pages)[next][0]] > 1 {
		own, err := p.newPage()
		if err != nil {
			return err
		}
		copy(own, (*pages)[next])
		p.release((*pages)[next])
		(*pages)[next] = own
	}
	for len(*pages) < pagesFor(tokens) {
		page, err := p.newPage()
		if err != nil {
			return err
		}
		*pages = append(*pages, page)
	}
	return nil
}

func (p *pagedStore) trim(s *Slot) {
	kept := pagesFor(s.Len())
	for _, page := range s.paged.pages[kept:] {
		p.release(page)
	}
	s.paged.pages = slices.Delete(s.paged.pages, kept, len(s.paged.pages))
}

func (p *pagedStore) copyPrefix(to, from *Slot, tokens int) error {
	for _, page := range from.paged.pages[:pagesFor(tokens)] {
		p.owners[&page[0]]++
		to.paged.pages = append(to.paged.pages, page)
	}
	return nil
}

func (p *pagedStore) extend(ctx context.Context, appends []Append) error {
	p.waiting = append(p.waiting[:0], appends...)
	for len(p.waiting) > 0 {
		first := p.waiting[0]
		p.pass = p.pass[:0]
		p.waiting = slices.DeleteFunc(p.waiting, func(a Append) bool {
			joins := a.Slot == first.Slot || p.Together && len(a.Tokens) == len(first.Tokens) && (p.Ragged || a.Slot.Len() == first.Slot.Len())
			if joins {
				p.pass = append(p.pass, a)
			}
			return joins
		})
		if err := p.runPass(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *pagedStore) runPass(ctx context.Context) error {
	longest := 0
	p.rows, p.batch.Sequences = p.rows[:0], p.batch.Sequences[:0]
	for _, a := range p.pass {
		longest, p.rows = max(longest, a.Slot.Len()), append(p.rows, row{a.Slot.Len(), a.Tokens})
		p.batch.Sequences = append(p.batch.Sequences, backend.CachedSequence{Pages: a.Slot.paged.pages, Length: a.Slot.Len()})
	}
	var past *tensor.Tensor
	for i, shape := range p.feed.caches {
		var err error
		if i == 0 || shape.dtype != past.DType() || !slices.Equal(shape.dims, p.feed.caches[i-1].dims) {
			past, err = shape.hollow(len(p.pass), longest)
		}
		if err == nil {
			err = p.runner.Bind(p.feed.Caches[i].Past, past)
		}
		if err != nil {
			return err
		}
	}
	logits, err := p.feed.run(ctx, p.runner, p.rows)
	if err != nil {
		return err
	}
	vocabulary := len(logits) / len(p.pass)
	for i, a := range p.pass {
		a.Slot.logits = append(a.Slot.logits[:0], logits[i*vocabulary:][:vocabulary]...)
	}
	return nil
}

func (p *pagedStore) close() error {
	p.budget.Give(int64(len(p.spare)) * p.pageBytes())
	p.spare, p.batch.Sequences = nil, nil
	return p.runner.Close()
}
