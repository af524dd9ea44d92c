package fahao

import (
	"context"
	"errors"
	"regexp"
	"sync/atomic"
	"testing"
	"time"
)

// gate holds each request for IDs until it is opened, and counts them.
type gate struct {
	open     chan struct{}
	requests atomic.Int64
}

func gated(t *testing.T, config, name string) (*Generator, *gate) {
	g := &gate{open: make(chan struct{})}
	address := relay(t, startNode(t, config), func(e *exchange) {
		if e.isIssue() {
			g.requests.Add(1)
			select {
			case <-g.open:
			case <-e.Context().Done():
				e.refuse()
			}
		}
	})
	return generator(t, dial(t, address, WithTimeout(time.Hour), WithNodeTimeout(time.Hour)), name), g
}

func (r *remote) queued() (callers int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, queue := range r.waiting {
		callers += len(queue)
	}
	return callers
}

// crowd makes one call that is held, and then others that queue behind it. It gives all their results.
func crowd(t *testing.T, g *Generator, held *gate, others int) (ids []int64, errs []error) {
	ids = make([]int64, others+1)
	return ids, together(others+2, func(i int) (err error) {
		if i > 0 {
			eventually(t, "the first request", func() bool { return held.requests.Load() > 0 })
		}
		if i <= others {
			ids[i], err = g.Next(t.Context())
			return err
		}
		eventually(t, "a queue", func() bool { return g.queued() == others })
		close(held.open)
		return nil
	})
}

func TestCallersWhoWaitShareOneRequest(t *testing.T) {
	dense, held := gated(t, "", "dense")
	ids, errs := crowd(t, dense, held, 50)
	equal(t, errors.Join(errs...), nil)
	equal(t, distinct(t, ids)[50], 51)
	equal(t, held.requests.Load(), 2)
	equal(t, next(t, dense), 52)
}

func TestTheLastNumbersGoToSomeOfTheCallersWhoShareARequest(t *testing.T) {
	short, held := gated(t, `short = { kind = "sequence", order = "dense", max = 3 }`, "short")
	ids, errs := crowd(t, short, held, 5)
	var sum int64
	for i, id := range ids {
		if sum += id; id == 0 {
			fails(t, errs[i], ErrExhausted, "")
		}
	}
	equal(t, sum, 1+2+3)
}

func TestARequestEndsOnceAllItsCallersHaveLeft(t *testing.T) {
	dense, held := gated(t, "", "dense")
	ctx, cancel := context.WithCancel(t.Context())
	for _, err := range together(3, func(i int) error {
		if i > 0 {
			eventually(t, "the first request", func() bool { return held.requests.Load() > 0 })
		}
		if i < 2 {
			return errorOf(dense.Next(ctx))
		}
		eventually(t, "a queue", func() bool { return dense.queued() == 1 })
		cancel()
		return errorOf(dense.Next(ctx))
	}) {
		fails(t, err, context.Canceled, "")
	}
	eventually(t, "the request to be cancelled", func() bool {
		dense.mu.Lock()
		defer dense.mu.Unlock()
		return len(dense.waiting) == 0
	})
}

func TestALostReplyLeavesNoGapInADenseSequence(t *testing.T) {
	var requests atomic.Int64
	address := relay(t, startNode(t, ""), func(e *exchange) {
		if e.isIssue() && requests.Add(1)%2 == 1 {
			e.forward()
			e.refuse()
		}
	})
	dense := generator(t, dial(t, address), "dense")
	for want := range int64(3) {
		equal(t, next(t, dense), want+1)
	}
}

func TestAMergedRequestInDoubtIsNotSplitByARateLimit(t *testing.T) {
	var merged atomic.Int64
	address := relay(t, startNode(t, ""), func(e *exchange) {
		switch {
		case !e.isIssue():
		case !isForSeveral(e):
			// Long enough for the other callers to queue.
			time.Sleep(300 * time.Millisecond)
		case merged.Add(1) == 1:
			e.forward()
			e.refuse()
		case merged.Load() == 2:
			e.status, e.reply = 429, `{"code":"rate_limited","detail":"the relay says slow down"}`
		}
	})
	dense := generator(t, dial(t, address), "dense")
	equal(t, distinct(t, together(9, func(int) int64 { return next(t, dense) }))[8], 9)
	equal(t, merged.Load() >= 3, true)
}

func isForSeveral(e *exchange) bool {
	return !regexp.MustCompile(`count"?[=:]1\b`).MatchString(e.RequestURI + e.body)
}
