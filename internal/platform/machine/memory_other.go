//go:build !linux && !darwin && !windows

package machine

func systemMemory() int64 { return unknownMemory }
