package fuzz

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	sweep   = flag.String("sweep", "", "try every single change to the seeds whose names match")
	mixed   = flag.Int("mixed", 0, "make the sweep a random walk of this many steps from each seed")
	long    = flag.Bool("long", false, "make every change one that lengthens a list, which is slow")
	large   = flag.Bool("large", false, "also make tensors of up to a million elements, which reach the blocked and threaded kernels")
	shuffle = flag.Uint64("shuffle", 0, "the seed of those random changes")
	hang    = flag.Duration("hang", 8*time.Second, "how long a trial may outlast its deadline")
	resume  = flag.String("resume", "", "where a sweep's child process starts")
)

// An odometer goes through every sequence of choices.
type odometer struct {
	choices, limits []int
	next            int
}

func (o *odometer) below(n int) int {
	if o.next == len(o.choices) {
		o.choices, o.limits = append(o.choices, 0), append(o.limits, n)
	}
	o.next++
	return o.choices[o.next-1]
}

func (o *odometer) place(n int) int {
	const most = 6
	if n <= most {
		return o.below(n)
	}
	return o.below(most) * (n - 1) / (most - 1)
}

func (o *odometer) advance() bool {
	o.next = 0
	for last := len(o.choices) - 1; last >= 0; last-- {
		o.choices[last]++
		if o.choices[last] < o.limits[last] {
			o.choices, o.limits = o.choices[:last+1], o.limits[:last+1]
			return true
		}
	}
	return false
}

// variants yields every single change to a seed, or else a random walk that keeps the changes that still run.
func variants(seed *trial, index int) func(yield func(*trial) bool) {
	return func(yield func(*trial) bool) {
		random := rand.New(rand.NewPCG(*shuffle, uint64(index)))
		for from, left := seed, *mixed; left > 0; left-- {
			t := from.clone()
			for range 1 + random.IntN(2) {
				t.mutate(dice{random})
			}
			if !yield(t) {
				return
			}
			if len(t.changes) > 2*mostChanges {
				from = seed
			} else if t.accepted {
				from = t
			}
		}
		for o, more := new(odometer), *mixed == 0; more; more = o.advance() {
			t := seed.clone()
			t.mutate(o)
			if !yield(t) {
				return
			}
		}
	}
}

type dice struct{ *rand.Rand }

func (d dice) below(n int) int { return d.IntN(n) }
func (d dice) place(n int) int { return d.IntN(n) }

// TestSweep does its work in child processes, since a hang or a fault may end one.
func TestSweep(t *testing.T) {
	if *sweep == "" {
		t.Skip("it takes minutes, and runs only with -sweep")
	}
	if *resume != "" {
		sweepFrom(t, *resume)
		return
	}
	trials, sites := 0, map[string]int{}
	report := func(what, finding string) {
		site := siteOf(what, finding)
		sites[site]++
		if sites[site] <= 2 {
			first, _, _ := strings.Cut(finding, "\n")
			t.Errorf("%s\n%.600s\n%.400s", site, what, first)
		}
	}
	for seed, variant, crashes := 0, 0, map[int]int{}; ; {
		child := exec.CommandContext(t.Context(), os.Args[0], append(os.Args[1:], fmt.Sprint("-resume=", seed, " ", variant))...)
		var crash bytes.Buffer
		child.Stderr = &crash
		progress, err := child.StdoutPipe()
		if err != nil || child.Start() != nil {
			t.Fatal("cannot start a child process")
		}
		var what, finding string
		for lines := bufio.NewReader(progress); err == nil; {
			var line string
			line, err = lines.ReadString('\n')
			if _, bad := fmt.Sscanf(line, "try %d %d %q", &seed, &variant, &what); bad == nil {
				trials++
			} else if _, bad := fmt.Sscanf(line, "found %q", &finding); bad == nil {
				report(what, finding)
			}
		}
		if child.Wait() == nil {
			break
		}
		if what == "" {
			t.Fatalf("the child process failed before any trial: %s", &crash)
		}
		report(what, crash.String())
		// Crashes are slow, and those of one seed are mostly alike.
		variant, crashes[seed] = variant+1, crashes[seed]+1
		if crashes[seed] == 3 {
			seed, variant = seed+1, 0
		}
	}
	t.Logf("%d trials, with findings at %d sites", trials, len(sites))
}

func sweepFrom(t *testing.T, start string) {
	var firstSeed, firstVariant int
	if _, err := fmt.Sscan(start, &firstSeed, &firstVariant); err != nil {
		t.Fatal(err)
	}
	wanted := regexp.MustCompile(*sweep)
	for i, seed := range seeds(t) {
		if i < firstSeed || !wanted.MatchString(seed.name) {
			continue
		}
		k := -1
		for variant := range variants(seed, i) {
			k++
			if i == firstSeed && k < firstVariant {
				continue
			}
			fmt.Println("try", i, k, strconv.Quote(variant.String()))
			finding, refusal := variant.check(deadline)
			variant.accepted = finding == nil && refusal == nil
			if finding != nil {
				fmt.Println("found", strconv.Quote(finding.Error()))
			}
		}
	}
}

var (
	ownFrame = regexp.MustCompile(`ortgo/(.*)\(.*\n\t.*/(\w+/\w+\.(?:go|s):\d+)`)
	notSite  = regexp.MustCompile(`^internal/(fuzz|aligned|guard|dims)|failed|runGuarded|recovered|\.func\d$|Team..do`)
)

// siteOf names the kind of a finding, with the innermost lines of its stack or else its operator.
func siteOf(what, finding string) string {
	site := "wrong"
	for _, kind := range []string{"panic", "large allocation", "allocated", "out of memory", "hang in"} {
		if strings.Contains(finding, kind) {
			site = kind
		}
	}
	var lines []string
	for _, frame := range ownFrame.FindAllStringSubmatch(finding, -1) {
		if len(lines) < 3 && !notSite.MatchString(frame[1]) {
			lines = append(lines, frame[2])
		}
	}
	if lines == nil {
		lines = strings.Fields(what)[:1]
	}
	return site + " " + strings.Join(lines, " < ")
}
