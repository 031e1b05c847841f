package main

import "fmt"

type (
	vector   int // a vector register's number
	register any // a general register, of a type that the machine knows
)

// place is some adjacent vectors in memory, index elements after base.
type place struct{ base, index register }

// traits are the facts about an instruction set that shape a loop.
type traits struct {
	name           string
	lanes, vectors int
	// accumulates says that a fused multiplication and addition can overwrite its term, but not a factor.
	accumulates bool
}

// machine chooses the instructions of one instruction set.
type machine interface {
	traits() traits
	begin(name, signature string)
	leave()
	// write saves the kernels, and the Go declaration of their table.
	write(table string)

	integer(parameter string) register
	newRegister() register
	newZero() register
	set(to, from register)
	increase(r register, by int)
	// skip sets to the address that lies some elements after from.
	skip(to, from, elements register)

	label(name string)
	jump(label string)
	jumpIfZero(r register, label string)
	jumpIfBelow(r register, limit int, label string)
	jumpUnlessBelow(r register, limit int, label string)
	jumpUnlessPositive(r register, label string)
	// countDown takes one away, and jumps if the register was not positive.
	countDown(r register, label string)

	broadcastParameter(dst vector, name string)
	broadcast(dst vector, address register)
	loadConstant(dst vector, value uint32)
	load(dst []vector, from place)
	store(to place, values []vector)
	// loadTailMask sets the first count lanes, which are not all.
	loadTailMask(dst vector, count register)
	loadTail(dst, mask vector, from place, count register)
	storeTail(to place, value, spare vector, count register)
	storeFirstLane(address register, value vector)
	returnFirstLane(result int, value vector)

	// instruction sets dst to an operation on registers, one of which dst may be.
	instruction(e *expr, dst vector, in []vector)
	// acrossLanes leaves the combination of all lanes in each of them.
	acrossLanes(op opcode, value, spare vector)
}

// cpu is the machine for which code is being written.
var cpu machine

var labels int

func newLabel(name string) string {
	labels++
	return fmt.Sprintf("%s%d", name, labels)
}
