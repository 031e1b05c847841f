// Static runs the demo model, and fails if a program that it is given, such as itself, needs a dynamic loader.
package main

import (
	"context"
	"debug/elf"
	"fmt"
	"log"
	"os"

	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

func main() {
	if err := runDemo(); err != nil {
		log.Fatal(err)
	}
	for _, path := range os.Args[1:] {
		program, err := elf.Open(path)
		if err != nil {
			log.Fatal(err)
		}
		for _, segment := range program.Progs {
			if segment.Type == elf.PT_INTERP || segment.Type == elf.PT_DYNAMIC {
				log.Fatal(path, " is dynamically linked")
			}
		}
	}
}

func runDemo() error {
	s, err := session.Load(models.Demo())
	if err != nil {
		return err
	}
	defer s.Close()
	image, err := tensor.New(tensor.Float32, 1, 1, 8, 8)
	if err != nil {
		return err
	}
	outputs, err := s.Run(context.Background(), session.Values{"image": image})
	fmt.Println(outputs)
	return err
}
