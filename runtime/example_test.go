package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/providers"
	"github.com/ortgo/ortgo/providers/cpu"
	"github.com/ortgo/ortgo/runtime"
	"github.com/ortgo/ortgo/tensor"
)

// Inputs and outputs go by their numbers, and no provider is implied.
func Example() {
	model, _ := models.Decode(models.Demo())
	program, err := runtime.Compile(model, runtime.Config{Providers: []providers.Provider{cpu.New()}})
	if err != nil {
		log.Fatal(err)
	}
	frame, err := program.NewFrame(runtime.FrameConfig{})
	if err != nil {
		log.Fatal(err)
	}

	images, _ := tensor.New(tensor.Float32, 4, 1, 8, 8)
	if err := frame.SetInput(0, images); err != nil {
		log.Fatal(err)
	}
	if err := frame.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(frame.Output(0))

	if err := errors.Join(frame.Close(), program.Close()); err != nil {
		log.Fatal(err)
	}
	// Output: float32[4 10]
}
