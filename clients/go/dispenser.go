package fahao

import (
	"math"
	"sync/atomic"
)

// A run is count numbers, step apart.
type run struct{ first, count, step int64 }

// take removes up to most numbers from the front.
func (r *run) take(most int64) run {
	taken := run{r.first, min(most, r.count), r.step}
	r.first, r.count = r.first+taken.count*r.step, r.count-taken.count
	return taken
}

// absorb lengthens r by next, if that goes on where r ends.
func (r *run) absorb(next run) bool {
	joins := r.step == next.step && r.first+r.count*r.step == next.first
	if joins {
		r.count += next.count
	}
	return joins
}

func (r run) appendTo(ids []int64) []int64 {
	for i := range r.count {
		ids = append(ids, r.first+i*r.step)
	}
	return ids
}

// never is the staleAtUs of numbers that keep.
const never = math.MaxInt64

// A span is a run that callers draw from by ticket. It is never reused, so a ticket means at most one number however
// long its holder sleeps.
type span struct {
	run
	// staleAtUs is the elapsed time at which a snowflake's tick ends.
	staleAtUs int64
	// hasAlarm is set while a timer is pending for that time, so that most draws need not read the clock.
	hasAlarm atomic.Bool
	// Each draw writes the tickets, so they have a cache line to themselves.
	_       [28]byte
	tickets atomic.Int64
	_       [56]byte
}

// A dispenser is the hot path: it hands out the numbers of one run, each once, with no lock. Any goroutine may draw
// at any time, and open and close need the issuer's lock.
type dispenser struct {
	span atomic.Pointer[span]
	clock
}

// A timer can be late, so even with an alarm the clock is read once in this many draws.
const drawsAReading = 64

func (s *span) draw() (int64, bool) {
	ticket := s.tickets.Add(1) - 1
	return s.first + ticket*s.step, ticket < s.count
}

func (d *dispenser) draw() (int64, bool) {
	s := d.span.Load()
	if s == nil {
		return 0, false
	}
	isFresh := s.staleAtUs == never || s.hasAlarm.Load() && s.tickets.Load()%drawsAReading != 0
	if !isFresh && d.elapsed() >= s.staleAtUs {
		return 0, false
	}
	return s.draw()
}

// open must follow close.
func (d *dispenser) open(r run, staleAtUs int64) {
	d.span.Store(&span{run: r, staleAtUs: staleAtUs})
}

// setAlarm makes draws from the open span cheaper, for the price of a timer.
func (d *dispenser) setAlarm() {
	s := d.span.Load()
	s.hasAlarm.Store(true)
	d.after(s.staleAtUs-d.elapsed(), func() { s.hasAlarm.Store(false) })
}

// close stops all drawing. It returns how many numbers were drawn, and the rest.
func (d *dispenser) close() (drawn int64, rest run) {
	s := d.span.Swap(nil)
	if s == nil {
		return 0, run{}
	}
	// Spending every ticket stops those who loaded the span before it was swapped out.
	rest = s.run
	drawn = rest.take(s.tickets.Swap(s.count)).count
	return drawn, rest
}
