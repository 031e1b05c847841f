//go:build !noasm

package conv

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*transformSet) map[isa.Set]*transformSet {
	sets[isa.AVX2] = &transformsAVX2
	sets[isa.AVX512] = new(transformSet)
	for i := range transformsAVX512 {
		for stage, wide := range transformsAVX512[i] {
			narrow := transformsAVX2[i][stage]
			sets[isa.AVX512][i][stage] = func(j *transformJob) {
				const vectorBytes = 64
				if j.width%vectorBytes == 0 {
					wide(j)
				} else {
					narrow(j)
				}
			}
		}
	}
	return sets
}
