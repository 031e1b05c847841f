//go:build !linux

package pool

func yieldCore() {}
