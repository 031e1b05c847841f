package session

import (
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/probe"
)

func init() {
	probe.Option = func(trail ir.Trail) any { return Option{func(s *settings) { probe.SetTrail(&s.Config, trail) }} }
	probe.RunnerArenas = func(runner any) []probe.Arena { return probe.FrameArenas(runner.(*Runner).frame.Load()) }
}
