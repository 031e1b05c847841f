package polled

import (
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/pool"
)

func watching() (*pool.Team, chan struct{}) {
	team, cancel := pool.NewTeam(1), make(chan struct{})
	team.Watch(cancel)
	return team, cancel
}

func panicOf(do func()) (value any) {
	defer func() { value = recover() }()
	do()
	return nil
}

func TestCancelledOrderServesTheNextRun(t *testing.T) {
	for _, next := range []int{largeBytes, largeBytes + 1, 1} {
		team, cancel := watching()
		var order Allocation
		release, sizes := make(chan struct{}), []int{}
		supply := func(bytes, _ int) unsafe.Pointer {
			sizes = append(sizes, bytes)
			if len(sizes) == 1 {
				close(cancel)
				<-release
			}
			return unsafe.Pointer(&make([]byte, bytes)[0])
		}
		aligned.Fence.Store(&supply)
		for range 2 {
			if got := panicOf(func() { Make[byte](team, &order, largeBytes) }); got != any(pool.ErrCancelled) {
				t.Errorf("got %v", got)
			}
		}
		close(release)
		memory := Make[byte](nil, &order, next)
		aligned.Fence.Store(nil)
		if want := slices.Compact([]int{largeBytes, next}); len(memory) != next || !slices.Equal(sizes, want) {
			t.Errorf("got %d bytes by allocating %v, want %v", len(memory), sizes, want)
		}
	}
}

func TestFailedAllocationPanicsInTheCaller(t *testing.T) {
	team, _ := watching()
	refuse := func(int, int) unsafe.Pointer { panic("no room") }
	aligned.Fence.Store(&refuse)
	defer aligned.Fence.Store(nil)
	if got := panicOf(func() { Make[byte](team, new(Allocation), largeBytes) }); got != "no room" {
		t.Errorf("got %v", got)
	}
}

func TestPiecesCoverEverything(t *testing.T) {
	team, _ := watching()
	for _, n := range []int{0, 1, piece, piece + 1, 9*piece + 5} {
		src := Sized[int32](team, new(Allocation), nil, n)
		for i := range src {
			src[i] = int32(i + 1)
		}
		dst := make([]int32, n+1)
		if Copy(team, dst, src) != n || !slices.Equal(dst[:n], src) || dst[n] != 0 {
			t.Errorf("%d elements were not copied", n)
		}
		Clear(team, dst[:n])
		if slices.Max(dst) != 0 {
			t.Errorf("%d elements were not cleared", n)
		}
	}
}

func TestLongWorkIsLeft(t *testing.T) {
	team, cancel := watching()
	close(cancel)
	var held sync.Mutex
	Lock(nil, &held)
	long := make([]byte, 2*piece)
	for name, do := range map[string]func(){
		"Copy":  func() { Copy(team, long, slices.Clone(long)) },
		"Clear": func() { Clear(team, long) },
		"Lock":  func() { Lock(team, &held) },
	} {
		if got := panicOf(do); got != any(pool.ErrCancelled) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
