package fahao

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"
)

// The most IDs that callers share a request for.
const largestMerge = 1000

// remote asks nodes for IDs. Callers who come while a request is under way share the next one. Nothing is fetched
// ahead: each ID is issued after its caller came, as strict order needs.
type remote struct {
	name  string
	terms *terms
	route *route

	mu sync.Mutex
	// waiting has an entry for each query with a request under way: the callers for its next.
	waiting map[query][]*waiter
}

type waiter struct {
	count int
	done  chan struct{}
	// leave is set once its request is under way.
	leave func()
	// These are set before done is closed.
	ids      []string
	err      error
	isMerged bool
}

func (r *remote) issue(ctx context.Context, count int, params []Param) ([]string, error) {
	q, err := newQuery(params)
	switch {
	case err != nil:
		return nil, err
	case r.route.life.Err() != nil:
		return nil, ErrClosed
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case q.idempotencyKey != "" || count >= largestMerge:
		return r.ask(ctx, count, q, false)
	}
	w := &waiter{count: count, done: make(chan struct{})}
	r.mu.Lock()
	queue, isUnderWay := r.waiting[q]
	r.waiting[q] = append(queue, w)
	r.mu.Unlock()
	if !isUnderWay {
		go r.serve(q)
	}
	if err := r.route.await(ctx, time.Now().Add(r.route.timeout), w.done); err != nil {
		r.withdraw(q, w)
		return nil, err
	}
	// What was refused to all together, such as the last of a counter, may be granted to some.
	if w.isMerged && w.err != nil && !errors.Is(w.err, ErrUnavailable) {
		return r.ask(ctx, count, q, false)
	}
	return w.ids, w.err
}

// withdraw keeps numbers from being spent on a caller who has gone, as far as that is still possible.
func (r *remote) withdraw(q query, w *waiter) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w.leave != nil {
		w.leave()
	} else {
		r.waiting[q] = slices.DeleteFunc(r.waiting[q], func(other *waiter) bool { return other == w })
	}
}

// serve sends one request after another until nobody is waiting.
func (r *remote) serve(q query) {
	for {
		ctx, cancel := context.WithCancel(context.Background())
		batch, count := r.nextBatch(q, cancel)
		if count == 0 {
			cancel()
			return
		}
		ids, err := r.ask(ctx, count, q, len(batch) > 1)
		cancel()
		for _, w := range batch {
			if w.err, w.isMerged = err, len(batch) > 1; err == nil {
				w.ids, ids = ids[:w.count:w.count], ids[w.count:]
			}
			close(w.done)
		}
	}
}

// nextBatch takes callers from the queue. Their request is cancelled if they all leave.
func (r *remote) nextBatch(q query, cancel func()) (batch []*waiter, count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	queue, size := r.waiting[q], 0
	for size < len(queue) && count+queue[size].count <= largestMerge {
		count, size = count+queue[size].count, size+1
	}
	if size == 0 {
		delete(r.waiting, q)
		return nil, 0
	}
	batch, r.waiting[q] = queue[:size:size], queue[size:]
	for _, w := range batch {
		w.leave = func() {
			if size--; size == 0 {
				cancel()
			}
		}
	}
	return batch, count
}

func (r *remote) ask(ctx context.Context, count int, q query, isMerged bool) ([]string, error) {
	c := call{post: true, path: "/v1/ids/" + r.name + "?count=" + strconv.Itoa(count), isMerged: isMerged}
	if q.encoded != "" {
		c.path += "&" + q.encoded
	}
	if q.idempotencyKey == "" && r.terms.Order == "dense" {
		// From the first attempt on, so that a retry after a lost reply leaves no gap.
		c.idempotencyKey = rand.Text()
	} else if fitsInHeader(q.idempotencyKey) {
		c.idempotencyKey = q.idempotencyKey
	}
	var ids []string
	c.read = func(body []byte) error {
		var reply struct{ IDs []string }
		if err := json.Unmarshal(body, &reply); err != nil {
			return malformed(err)
		}
		if ids = reply.IDs; len(ids) != count || slices.ContainsFunc(ids, r.isMalformed) {
			return malformed("it lacks the IDs asked for")
		}
		return nil
	}
	if err := r.route.send(ctx, c); err != nil {
		return nil, err
	}
	return ids, nil
}

func (r *remote) isMalformed(id string) bool {
	if !r.terms.Integer {
		return id == ""
	}
	_, err := strconv.ParseUint(id, 10, 63)
	return err != nil
}
