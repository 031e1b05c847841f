// Static opens the demo model, and fails if its own executable needs a dynamic loader.
package main

import (
	"debug/elf"
	"log"
	"os"

	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/session"
)

func main() {
	if _, err := session.Load(models.Demo()); err != nil {
		log.Fatal(err)
	}
	path, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	self, err := elf.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	for _, segment := range self.Progs {
		if segment.Type == elf.PT_INTERP || segment.Type == elf.PT_DYNAMIC {
			log.Fatal("a program that imports session is dynamically linked")
		}
	}
}
