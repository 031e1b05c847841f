package cpu_test

import (
	"fmt"
	"log"

	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/providers/cpu"
	"github.com/ortgo/ortgo/session"
)

func ExampleNew() {
	s, err := session.Load(models.Demo(), session.WithProviders(cpu.New()), session.WithThreads(1))
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	fmt.Println(s.Steps()[0].Provider)
	// Output: cpu
}

func ExampleWithPrecision() {
	s, err := session.Load(models.Demo(), session.WithProviders(cpu.New(cpu.WithPrecision(cpu.TF32))))
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	fmt.Println(s.Inputs()[0].Name)
	// Output: image
}
