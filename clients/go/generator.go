package fahao

import (
	"context"
	"slices"
	"strconv"
)

// A Generator issues one generator's IDs. Any number of goroutines may share it.
//
// A call's context limits how long it waits. One that is served from memory does not look at it.
type Generator struct {
	dispenser dispenser
	// isPlain is set if the dispenser's numbers are IDs as they stand, with no field for the caller to fill.
	isPlain bool
	// issuer is nil unless IDs are issued in this process.
	issuer *issuer
	remote
}

func newGenerator(name string, t *terms, route *route) *Generator {
	g := &Generator{remote: remote{name: name, terms: t, route: route, waiting: map[query][]*waiter{}}}
	g.dispenser.clock = route.clock
	switch {
	case t.Local && t.Kind == "snowflake":
		g.issuer, g.isPlain = newIssuer(name, route, newSnowflake(t, &g.dispenser, route.clock)), t.Snowflake.callerMask == 0
	case t.Local:
		g.issuer, g.isPlain = newIssuer(name, route, newTrend(t, &g.dispenser)), true
	}
	return g
}

// Name returns the generator's name.
func (g *Generator) Name() string { return g.name }

// IsLocal reports whether its IDs are issued in this process. If not, each call goes to a node.
func (g *Generator) IsLocal() bool { return g.issuer != nil }

// Next returns the next ID, which is never negative. It fails, and spends nothing, if the generator's IDs are text.
func (g *Generator) Next(ctx context.Context, params ...Param) (int64, error) {
	// A trend's draw is written out here, since even a call would cost as much as the atomic addition.
	if s := g.dispenser.span.Load(); s != nil && s.staleAtUs == never && len(params) == 0 {
		if id, ok := s.draw(); ok {
			return id, nil
		}
	}
	return g.next(ctx, params)
}

func (g *Generator) next(ctx context.Context, params []Param) (int64, error) {
	if g.isPlain && len(params) == 0 {
		if id, ok := g.dispenser.draw(); ok {
			return id, nil
		}
	} else if g.issuesHere(params) {
		bits, err := g.placeFields(params)
		if err != nil {
			return 0, err
		}
		if id, ok := g.dispenser.draw(); ok {
			return id | bits, nil
		}
	}
	ids, err := g.Take(ctx, 1, params...)
	if err != nil {
		return 0, err
	}
	return ids[0], nil
}

// NextString returns the next ID as text, from a generator of any kind.
func (g *Generator) NextString(ctx context.Context, params ...Param) (string, error) {
	if g.issuesHere(params) {
		id, err := g.Next(ctx, params...)
		if err != nil {
			return "", err
		}
		return strconv.FormatInt(id, 10), nil
	}
	ids, err := g.issue(ctx, 1, params)
	if err != nil {
		return "", err
	}
	return ids[0], nil
}

// Take returns from 1 to [MaxCount] IDs, in the order of their issue. It fails, and spends nothing, if the
// generator's IDs are text.
func (g *Generator) Take(ctx context.Context, count int, params ...Param) ([]int64, error) {
	if err := checkCount(count); err != nil {
		return nil, err
	}
	if !g.terms.Integer {
		return nil, ErrInvalidRequest.with("the IDs of %q are not integers: use NextString or TakeStrings", g.name)
	}
	ids := make([]int64, 0, count)
	if !g.issuesHere(params) {
		return g.fillFromNode(ctx, ids, params)
	}
	bits, err := g.placeFields(params)
	if err != nil {
		return nil, err
	}
	ids, err = g.issuer.fill(ctx, ids)
	for i := range ids {
		ids[i] |= bits
	}
	if err == errAskNode {
		if ids, err = g.fillFromNode(ctx, ids, params); err == nil {
			g.issuer.follow(ids[count-1])
		}
	}
	if err != nil {
		return nil, err
	}
	return ids, nil
}

// TakeStrings is [Generator.Take] for a generator of any kind.
func (g *Generator) TakeStrings(ctx context.Context, count int, params ...Param) ([]string, error) {
	if err := checkCount(count); err != nil {
		return nil, err
	}
	if !g.issuesHere(params) {
		return g.issue(ctx, count, params)
	}
	ids, err := g.Take(ctx, count, params...)
	var texts []string
	for _, id := range ids {
		texts = append(texts, strconv.FormatInt(id, 10))
	}
	return texts, err
}

// Prepare reserves now, so that the first call need not wait. It spends no ID.
func (g *Generator) Prepare(ctx context.Context) error {
	if g.issuer == nil {
		return nil
	}
	if _, err := g.issuer.fill(ctx, nil); err != errAskNode {
		return err
	}
	return nil
}

func checkCount(count int) error {
	if count < 1 || count > MaxCount {
		return ErrInvalidRequest.with("count is %d: ask for 1 to %d IDs", count, MaxCount)
	}
	return nil
}

// issuesHere is false for any param but a field: only the store remembers idempotency keys, and a node explains why
// the others do not apply.
func (g *Generator) issuesHere(params []Param) bool {
	return g.issuer != nil && !slices.ContainsFunc(params, func(p Param) bool { return p.name != fieldParam })
}

func (g *Generator) placeFields(params []Param) (int64, error) {
	if g.terms.Kind == "snowflake" {
		return g.terms.Snowflake.placeFields(params)
	}
	if len(params) > 0 {
		return 0, ErrInvalidRequest.with("%q is not a snowflake, so it takes no fields: leave them out", g.name)
	}
	return 0, nil
}

// fillFromNode appends IDs up to the capacity of ids.
func (g *Generator) fillFromNode(ctx context.Context, ids []int64, params []Param) ([]int64, error) {
	texts, err := g.issue(ctx, cap(ids)-len(ids), params)
	if err != nil {
		return nil, err
	}
	for _, text := range texts {
		id, _ := strconv.ParseInt(text, 10, 64) // The reply has been checked.
		ids = append(ids, id)
	}
	return ids, nil
}

func (g *Generator) close() error {
	if g.issuer == nil {
		return nil
	}
	return g.issuer.close()
}
