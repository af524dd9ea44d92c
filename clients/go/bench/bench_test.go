// Package bench measures the client beside its peers. It is a module of its own, so that they are no dependency.
package bench

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bwmarrin/snowflake"

	"fahao"
	"fahao/internal/testnode"
)

// The default drift would let fahao run a second ahead of the clock, which its peer cannot. 2 ms only covers a sleep.
const config = `
[generators]
trend = { kind = "sequence" }
twitter = { layout = "twitter", max_drift = "2ms" }
wide = { layout = "time:41 worker:2 sequence:20", max_drift = "0s" }
`

// A loop makes n IDs. It is written out for each contestant, so that no indirect call is timed.
type loop func(n int)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func ours(b *testing.B, name string) loop {
	ctx := context.Background()
	client, err := fahao.Dial(ctx, []string{testnode.Start(b, b.TempDir(), config).Address})
	check(err)
	b.Cleanup(func() { check(client.Close()) })
	g, err := client.Generator(ctx, name)
	check(err)
	return func(n int) {
		for range n {
			_, err := g.Next(ctx)
			check(err)
		}
	}
}

func atomicAdd() loop {
	counter := new([16]uint64)
	return func(n int) {
		for range n {
			atomic.AddUint64(&counter[0], 1)
		}
	}
}

//go:noinline
func add(counter *uint64) uint64 { return atomic.AddUint64(counter, 1) }

// atomicAddInACall is the floor for a method that the compiler cannot inline.
func atomicAddInACall() loop {
	counter := new([16]uint64)
	return func(n int) {
		for range n {
			add(&counter[0])
		}
	}
}

func bwmarrin(sequenceBits uint8) loop {
	snowflake.NodeBits, snowflake.StepBits = 22-sequenceBits, sequenceBits
	node, err := snowflake.NewNode(1)
	check(err)
	return func(n int) {
		for range n {
			node.Generate()
		}
	}
}

// nsAnID is the wall time over all the goroutines' IDs.
func nsAnID(l loop, goroutines, ids int) float64 {
	var group sync.WaitGroup
	began := time.Now()
	for range goroutines {
		group.Add(1)
		go func() {
			defer group.Done()
			l(ids / goroutines)
		}()
	}
	group.Wait()
	return float64(time.Since(began)) / float64(ids)
}

// compare reports the medians of interleaved turns, since a machine's speed drifts.
func compare(b *testing.B, own, peer loop, ids int) {
	for _, goroutines := range []int{1, 2} {
		b.Run(fmt.Sprint(goroutines, "-goroutines"), func(b *testing.B) {
			const turns = 9
			var owns, peers []float64
			for range turns {
				owns, peers = append(owns, nsAnID(own, goroutines, ids)), append(peers, nsAnID(peer, goroutines, ids))
			}
			slices.Sort(owns)
			slices.Sort(peers)
			b.ReportMetric(owns[turns/2], "ns/op")
			b.ReportMetric(peers[turns/2], "peer-ns/op")
			b.ReportMetric(owns[turns/2]/peers[turns/2], "x-peer's-time")
			b.ReportMetric(testing.AllocsPerRun(1, func() { own(ids) })/float64(ids)*1e6, "allocs/million")
		})
	}
}

func BenchmarkTrendBesideAtomicAdd(b *testing.B) {
	compare(b, ours(b, "trend"), atomicAdd(), 20_000_000)
}

func BenchmarkTrendBesideAtomicAddInACall(b *testing.B) {
	compare(b, ours(b, "trend"), atomicAddInACall(), 20_000_000)
}

func BenchmarkTwitterLayoutBesideBwmarrin(b *testing.B) {
	compare(b, ours(b, "twitter"), bwmarrin(12), 1_000_000)
}

func BenchmarkWideLayoutBesideBwmarrin(b *testing.B) {
	compare(b, ours(b, "wide"), bwmarrin(20), 2_000_000)
}
