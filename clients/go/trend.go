package fahao

import (
	"math"
	"slices"
	"time"
)

const (
	// The stock at which even an idle sequence is refilled.
	lowStock = 500
	// Demand is measured each time the dispenser runs dry, which should be about this often.
	slicesASecond = 16
	smallestSlice = 64
	largestRange  = 1_000_000_000
)

// trend is the reserve of a trend sequence: ranges, which are sized by demand and used in the order that they came.
type trend struct {
	terms     *terms
	dispenser *dispenser
	// runs are the numbers that are not in the dispenser, and opened is how many went into it.
	runs   []run
	opened int64
	// need is the largest request that is waiting.
	need int64
	// The receipt of the last range, and how many numbers nobody had reserved then.
	receipt string
	left    int64
	// lasts holds the highest number that was ever granted in each class.
	lasts map[class]int64

	demand    demand
	startedUs int64
}

// A class is the numbers that leave one remainder. Sites divide a sequence into classes.
type class struct{ step, remainder int64 }

func (c class) meets(other class) bool {
	divisor, rest := c.step, other.step
	for rest != 0 {
		divisor, rest = rest, divisor%rest
	}
	return c.remainder%divisor == other.remainder%divisor
}

func newTrend(t *terms, d *dispenser) *trend {
	return &trend{terms: t, dispenser: d, left: math.MaxInt64, lasts: map[class]int64{}, startedUs: d.elapsed()}
}

// take gives all that is missing, or nothing.
func (t *trend) take(ids []int64, missing int64) ([]int64, time.Duration, error) {
	t.closeDispenser()
	if t.stock() < missing {
		t.need = max(t.need, missing)
	} else {
		t.demand.record(missing, t.dispenser.elapsed())
		for missing > 0 {
			taken := t.takeRun(missing)
			ids, missing = taken.appendTo(ids), missing-taken.count
		}
	}
	// Never the whole stock, so that a refill is asked for before it is gone.
	if stock := t.stock(); stock > 0 {
		slice := t.takeRun(min(max(int64(t.demand.rate()/slicesASecond), smallestSlice), (stock-1)/4+1))
		t.opened = slice.count
		t.dispenser.open(slice, never)
	}
	return ids, 0, nil
}

func (t *trend) takeRun(most int64) run {
	taken := t.runs[0].take(most)
	if t.runs[0].count == 0 {
		t.runs = slices.Delete(t.runs, 0, 1)
	}
	return taken
}

func (t *trend) closeDispenser() {
	drawn, rest := t.dispenser.close()
	t.opened = 0
	t.demand.record(drawn, t.dispenser.elapsed())
	if rest.count == 0 {
		return
	}
	if len(t.runs) > 0 && rest.absorb(t.runs[0]) {
		t.runs[0] = rest
	} else {
		t.runs = slices.Insert(t.runs, 0, rest)
	}
}

func (t *trend) stock() int64 {
	stock := t.opened
	for _, r := range t.runs {
		stock += r.count
	}
	return stock
}

// lowWater is the stock below which more is reserved. Near a counter's end it shrinks, to leave some for others.
func (t *trend) lowWater() int64 {
	horizon := t.terms.horizon(time.Duration(t.dispenser.elapsed()-t.startedUs) * time.Microsecond)
	return min(max(int64(t.demand.rate()*horizon.Seconds()), lowStock), t.left/2000+1)
}

func (t *trend) isReady() bool { return t.stock() > 0 }

func (t *trend) isLow() bool { return t.stock() < max(t.lowWater(), t.need) }

func (t *trend) plan() (*reservation, time.Duration) {
	if !t.isLow() {
		return nil, time.Hour
	}
	count := max(2*t.lowWater(), t.need) - t.stock()
	return &reservation{Count: min(count, largestRange), After: t.receipt}, 0
}

func (t *trend) accept(_ *reservation, g *grant) error {
	if g.Lost || g.First == nil || g.Period == nil || g.Left == nil || g.Receipt == nil {
		return malformed("it holds no range")
	}
	// The increment may have been narrowed to a multiple since the terms were read.
	s, first := t.terms.Sequence, *g.First
	if g.Count < 1 || g.Increment < 1 || g.Increment%s.Increment != 0 || *g.Period != 0 || *g.Left > s.Last ||
		first < s.Start || first > s.Last || (first-s.Start)%s.Increment != 0 || g.Count-1 > (s.Last-first)/g.Increment {
		return malformed("its range is not one of this sequence's")
	}
	r := run{int64(first), int64(g.Count), int64(g.Increment)}
	own := class{r.step, r.first % r.step}
	for earlier, last := range t.lasts {
		if r.first <= last && own.meets(earlier) {
			return overlap(r.first, last)
		}
	}
	t.lasts[own] = r.first + (r.count-1)*r.step
	if len(t.runs) == 0 || !t.runs[len(t.runs)-1].absorb(r) {
		t.runs = append(t.runs, r)
	}
	// Callers who still lack numbers will say so again.
	t.receipt, t.left, t.need = *g.Receipt, int64(*g.Left), 0
	return nil
}

func (t *trend) drain() []*reservation {
	t.closeDispenser()
	runs := t.runs
	if t.runs = nil; len(runs) == 0 || t.receipt == "" {
		return nil
	}
	return []*reservation{{Action: giveBack, Receipt: t.receipt, Unused: &runs[len(runs)-1].first, Period: new(int64)}}
}

// demand is how fast numbers have been going: over a second to follow a surge, and over a minute to remember it.
type demand struct {
	surge, steady float64
	atUs          int64
}

func (d *demand) record(count, nowUs int64) {
	seconds := float64(nowUs-d.atUs) / 1e6
	d.atUs = nowUs
	d.surge = d.surge*math.Exp(-seconds) + float64(count)
	d.steady = d.steady*math.Exp(-seconds/60) + float64(count)/60
}

func (d *demand) rate() float64 { return max(d.surge, d.steady) }
