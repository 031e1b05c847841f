package strided

import (
	"sync"
)

// shuffleMask picks, for each byte of a register, a byte of the same lane of another, or zero.
type shuffleMask [planeBytes]byte

const zeroByte = 0x80

// channelMasks holds, for every pair of an output and an input register, the bytes that one takes from the other.
type channelMasks struct {
	once        sync.Once
	split, join []shuffleMask
}

var maskTables [sizeClasses][maxChannels + 1]channelMasks

func masksFor(class, channels int) *channelMasks {
	m := &maskTables[class][channels]
	m.once.Do(func() {
		m.split, m.join = blankMasks(channels), blankMasks(channels)
		size := 1 << class
		for channel := range channels {
			for planar := range laneBytes {
				packed := (planar/size*channels+channel)*size + planar%size
				register, at := packed/laneBytes, packed%laneBytes
				for lane := 0; lane < planeBytes; lane += laneBytes {
					m.split[channel*channels+register][lane+planar] = byte(at)
					m.join[register*channels+channel][lane+at] = byte(planar)
				}
			}
		}
	})
	return m
}

func blankMasks(channels int) []shuffleMask {
	masks := make([]shuffleMask, channels*channels)
	for i := range masks {
		for j := range masks[i] {
			masks[i][j] = zeroByte
		}
	}
	return masks
}
