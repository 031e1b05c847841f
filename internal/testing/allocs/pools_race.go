//go:build race

package allocs

// PoolsLeak is set under the race detector, where a sync.Pool drops what it is given at random.
const PoolsLeak = true
