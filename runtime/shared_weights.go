package runtime

import (
	"cmp"
	goruntime "runtime"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/packcache"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// DefaultCacheBytes bounds a cache folder unless Config.CacheBytes does.
const DefaultCacheBytes = 16 << 30

func (c *compiler) openCache(config Config) (err error) {
	switch {
	case config.CacheBytes < 0:
		return badCall("the size of the cache is %d, but may not be negative", config.CacheBytes)
	case config.CacheDir != "":
		c.cache, err = packcache.Open(config.CacheDir, cmp.Or(config.CacheBytes, DefaultCacheBytes))
	}
	return err
}

// finishCache keeps the entries mapped for as long as the program, and so any frame of it, can be reached.
func (c *compiler) finishCache(p *Program, config Config) {
	if c.cache == nil {
		return
	}
	if err := c.cache.Finish(); err != nil && config.NotCached != nil {
		config.NotCached(err)
	}
	if p == nil {
		c.cache.Close()
		return
	}
	p.readsFiles = true
	goruntime.AddCleanup(p, (*packcache.Cache).Close, c.cache)
}

// keep returns a constant's elements in memory that outlasts the model: in the cache if it is large, as an embedding is.
func (c *compiler) keep(v *ir.Value) *tensor.Tensor {
	original, err := v.Const.Bytes()
	if c.cache == nil || err != nil || len(original) < packcache.Smallest || v.Exports > 0 {
		return copyConstant(v.Const)
	}
	elements, shared := packcache.Load(c.cache, v, func() []byte { return original })
	if !shared {
		return copyConstant(v.Const)
	}
	t := new(tensor.Tensor)
	*tensor.Header(t) = *tensor.Header(v.Const)
	tensor.Header(t).Data = unsafe.Pointer(&elements[0])
	return t
}
