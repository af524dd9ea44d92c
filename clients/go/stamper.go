package fahao

import (
	"cmp"
	"slices"
)

// A quiet tick starts at a random value below this, so that id % n is even for as many shards.
const spread = 1024

// A window is ticks of one worker number that are this process's alone.
type window struct {
	worker, from, until int64
	receipt             string
	// isLost is set once the number has passed to another holder. What was granted stays good.
	isLost bool
	// extendFrom is the tick before which it is not extended again, since a node may grant less than was asked.
	extendFrom int64
}

// A place is how far a tick has been used.
type place struct{ tick, worker, sequence int64 }

// A stamper decides which tick, worker number and sequence value a snowflake issues next. Two rules keep its IDs
// unique, whatever the clock says: its place only moves forwards, and only inside a window.
type stamper struct {
	layout *layout
	// held is in ascending order of worker number.
	held []*window
	// place begins as a full tick -1.
	place place
	// marks holds the end of what this process may have stamped, for each worker number.
	marks       map[int64]int64
	randomBelow func(bound int64) int64
}

// nextTick is the first tick that nothing has been issued in.
func (s *stamper) nextTick() int64 { return s.place.tick + 1 }

// skip leaves all ticks up to this one behind.
func (s *stamper) skip(tick int64) {
	if tick >= s.place.tick {
		// Above every worker number, so that none goes on in this tick.
		s.place = place{tick, 1 << s.layout.workerBits(), s.layout.sequences()}
	}
}

// find gives the next place with a sequence value to spare, from the tick now on. If no window has one, it gives the
// tick that lacks a window. The caller commits to a place by assigning it.
func (s *stamper) find(now int64) (_ place, ok bool) {
	last, sequences := s.place, s.layout.sequences()
	if last.tick >= now {
		if last.sequence < sequences {
			return last, true
		}
		for _, w := range s.held {
			if w.worker > last.worker && w.from <= last.tick && last.tick < w.until {
				return place{last.tick, w.worker, 0}, true
			}
		}
	}
	wanted := max(s.nextTick(), now)
	next := place{tick: wanted}
	for _, w := range s.held {
		if tick := max(w.from, wanted); tick < w.until && (!ok || tick < next.tick) {
			next, ok = place{tick, w.worker, 0}, true
		}
	}
	isBusy := last.tick >= 0 && last.sequence == sequences && last.tick+1 >= now
	if s.layout.sequence.Shift == 0 && !isBusy {
		next.sequence = s.randomBelow(min(spread, sequences))
	}
	return next, ok
}

// raiseMark notes that the ticks from..until of a worker number are granted, unless some of them were before.
func (s *stamper) raiseMark(worker, from, until int64) error {
	if from < s.marks[worker] {
		return overlap(from, s.marks[worker])
	}
	s.marks[worker] = until
	return nil
}

// add holds a window, to be used from the next tick on.
func (s *stamper) add(w *window) {
	w.from = max(w.from, s.nextTick())
	s.held = append(s.held, w)
	slices.SortStableFunc(s.held, func(a, b *window) int { return cmp.Compare(a.worker, b.worker) })
}

// release stops using a window, and gives the request that returns the rest of it. The dispenser must be closed.
func (s *stamper) release(w *window) *reservation {
	s.held = slices.DeleteFunc(s.held, func(held *window) bool { return held == w })
	if s.place.worker == w.worker {
		s.place.sequence = s.layout.sequences()
	}
	unused := max(w.from, s.nextTick())
	// Unless a later window on the number has raised the mark.
	if s.marks[w.worker] == w.until {
		s.marks[w.worker] = min(unused, w.until)
	}
	return &reservation{Action: giveBack, Worker: &w.worker, Receipt: w.receipt, Unused: &unused}
}
