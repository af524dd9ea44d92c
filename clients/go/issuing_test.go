package fahao

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"fahao/internal/testnode"
)

func TestGoroutinesClientsAndTheNodeNeverRepeatAnID(t *testing.T) {
	node := startNode(t, "")
	clients := []*Client{dial(t, node.Address), dial(t, node.Address)}
	for name, each := range map[string]int{"flake": 30_000, "trend": 30_000, "strict": 100, "dense": 100} {
		drawn := together(6, func(i int) (ids []int64) {
			g := must(clients[i%2].Generator(t.Context(), name))
			for len(ids) < each {
				ids = append(append(ids, next(t, g), next(t, g), next(t, g)), must(g.Take(t.Context(), 7))...)
			}
			return ids
		})
		for _, ids := range drawn {
			rising(t, ids)
		}
		fromNode := must(generator(t, clients[0], name).Take(t.Context(), 1000, IdempotencyKey("k")))
		if all := distinct(t, append(drawn, fromNode)...); name == "dense" {
			equal(t, all[len(all)-1], int64(len(all)))
		}
	}
}

// A goroutine that loaded a span may take its ticket long after the span was closed.
func TestAClosedSpanGivesNoTicket(t *testing.T) {
	var d dispenser
	d.open(run{first: 10, count: 5, step: 2}, never)
	d.draw()
	late := d.span.Load()
	drawn, rest := d.close()
	equal(t, drawn, 1)
	equal(t, rest, run{first: 12, count: 4, step: 2})
	d.span.Store(late)
	_, ok := d.draw()
	equal(t, ok, false)
}

func TestABusySpanGoesStaleByItsAlarmOrSoonWithoutIt(t *testing.T) {
	for _, rings := range []bool{true, false} {
		var nowUs int64
		var alarm func()
		d := dispenser{clock: clock{elapsed: func() int64 { return nowUs }, after: func(_ int64, ring func()) { alarm = ring }}}
		d.open(run{count: 1000, step: 1}, 500)
		d.setAlarm()
		d.draw()
		nowUs = 500
		late, want := 0, drawsAReading-1
		if rings {
			alarm()
			want = 0
		}
		for _, ok := d.draw(); ok; _, ok = d.draw() {
			late++
		}
		equal(t, late, want)
	}
}

// Not parallel, since allocations are counted for the whole process.
func TestALocalIDAllocatesNothing(t *testing.T) {
	c, ctx := dial(t, testnode.Start(t, t.TempDir(), generators).Address), t.Context()
	trend, gene := generator(t, c, "trend"), generator(t, c, "gene")
	must(trend.Take(ctx, MaxCount))
	must(gene.Next(ctx, Field("gene", 1)))
	equal(t, testing.AllocsPerRun(50_000, func() { must(trend.Next(ctx)) }), 0)
	equal(t, testing.AllocsPerRun(50_000, func() { must(gene.Next(ctx, Field("gene", 1))) }), 0)
}

func TestTextKeysAndIdempotencyKeys(t *testing.T) {
	c, ctx := dial(t, startNode(t, "").Address), t.Context()
	ticket, dense := generator(t, c, "ticket"), generator(t, c, "dense")
	equal(t, must(ticket.NextString(ctx)), "T-000001")
	equal(t, must(ticket.Decode(ctx, "T-000007")).N, 7)
	equal(t, must(generator(t, c, "uuid").Decode(ctx, must(generator(t, c, "uuid").NextString(ctx)))).Fields["version"], 7)
	equal(t, len(must(generator(t, c, "flake").TakeStrings(ctx, 3))), 3)

	for _, key := range []string{"a b", "a+b", "a&count=9", "发号", "\xff\r\n", " padded "} {
		equal(t, next(t, dense, Key(key)), 1)
		equal(t, next(t, dense, Key(key), IdempotencyKey(key)), 2)
		equal(t, next(t, dense, IdempotencyKey(key), Key(key)), 2)
	}
	fails(t, errorOf(dense.Take(ctx, 2, Key("a b"), IdempotencyKey("a b"))), ErrIdempotencyMismatch, "")
}

func TestBusinessDatesPrintedKeysAndStrictOrder(t *testing.T) {
	c, ctx := dial(t, startNode(t, `invoice = { kind = "sequence", order = "dense", reset = "daily", backdate = "7d", format = "{key}-{date:%Y%m%d}-{n:4}" }
inbox = { kind = "sequence", order = "strict", keyed = true }
tso = { layout = "tso", order = "strict" }`).Address), t.Context()
	invoice, day := generator(t, c, "invoice"), time.Now().AddDate(0, 0, -3)
	id := must(invoice.NextString(ctx, Key("shop7"), Date(day)))
	equal(t, id, "shop7-"+day.Format("20060102")+"-0001")
	decoded := must(invoice.Decode(ctx, id))
	equal(t, decoded.Key+" "+decoded.Period, "shop7 "+day.Format(time.DateOnly))
	fails(t, errorOf(invoice.NextString(ctx, Key("shop7"), Date(day.AddDate(0, -1, 0)))), ErrInvalidRequest, "backdate")

	inbox, tso := generator(t, c, "inbox"), generator(t, c, "tso")
	equal(t, inbox.IsLocal() || tso.IsLocal(), false)
	rising(t, []int64{next(t, inbox, Key("ann")), next(t, inbox, Key("ann"))})
	rising(t, []int64{next(t, tso), next(t, tso)})
}

func TestBadCallsAreRefusedAndSpendNothing(t *testing.T) {
	c, ctx := dial(t, startNode(t, "").Address), t.Context()
	ticket, dense, gene := generator(t, c, "ticket"), generator(t, c, "dense"), generator(t, c, "gene")
	next(t, gene, Field("gene", 1))
	for words, err := range map[string]error{
		"not a generator's name": errorOf(c.Generator(ctx, "../status")),
		"not integers":           errorOf(ticket.Next(ctx)),
		"count is 0":             errorOf(dense.Take(ctx, 0)),
		"count is 100001":        errorOf(dense.TakeStrings(ctx, MaxCount+1)),
		"0 bytes long":           errorOf(dense.Next(ctx, Key(""))),
		"257 bytes long":         errorOf(dense.Next(ctx, IdempotencyKey(strings.Repeat("k", 257)))),
		"`key` is given twice":   errorOf(dense.Next(ctx, Key("a"), Key("b"))),
		"takes no key":           errorOf(generator(t, c, "trend").Next(ctx, Key("a"))),
		"takes no fields":        errorOf(generator(t, c, "trend").Next(ctx, Field("gene", 1))),
		"`gene` is missing":      errorOf(gene.Next(ctx)),
		"holds 0 to 15":          errorOf(gene.Next(ctx, Field("gene", 16))),
		"no field \"worker\"":    errorOf(gene.Next(ctx, Field("worker", 1))),
		"`gene` is given twice":  errorOf(gene.Next(ctx, Field("gene", 0), Field("gene.key", 0))),
		"zebra":                  errorOf(gene.Decode(ctx, "zebra")),
		"empty":                  errorOf(gene.Decode(ctx, "")),
	} {
		fails(t, err, ErrInvalidRequest, words)
	}
	equal(t, next(t, dense), 1)
	equal(t, must(ticket.NextString(ctx)), "T-000001")
}

func TestANodeDecodesEachLayoutAlike(t *testing.T) {
	layouts := []string{"twitter", "js53", "vesta-max-peak", "vesta-2015-max-peak", "sonyflake", "discord", "yitter",
		"time:41 worker:3 gene:4 datacenter:2 sequence:12"}
	var config string
	for i, layout := range layouts {
		config += fmt.Sprintf("layout%d = { layout = %q }\n", i, layout)
	}
	c, ctx := dial(t, startNode(t, config).Address), t.Context()
	for i, layout := range layouts {
		g := generator(t, c, fmt.Sprint("layout", i))
		var params []Param
		if strings.Contains(layout, "gene") {
			params = append(params, Field("gene.key", 0xabc5))
		}
		id := must(g.NextString(ctx, params...))
		own, isLocal := g.terms.Snowflake.decode(id)
		nodes := must((&Generator{remote: remote{name: g.name, route: g.route}}).Decode(ctx, id))
		if !isLocal || !reflect.DeepEqual(own, nodes) || time.Since(own.Time).Abs() > time.Minute {
			t.Errorf("%s: %v, and the node has %v", layout, own, nodes)
		}
		equal(t, own.Fields["gene"], int64(5*len(params)))
	}
}

func TestClosingGivesBackWhatIsUnused(t *testing.T) {
	node, ctx := startNode(t, ""), t.Context()
	define(t, node, "own", `{"kind":"sequence"}`)
	for turn := range int64(3) {
		c := dial(t, node.Address)
		trend, dense := generator(t, c, "own"), generator(t, c, "dense")
		equal(t, next(t, trend), turn+1)
		equal(t, c.Close(), nil)
		fails(t, errorOf(trend.Next(ctx)), ErrClosed, "")
		fails(t, errorOf(dense.Next(ctx)), ErrClosed, "")
		fails(t, errorOf(c.Generator(ctx, "flake")), ErrClosed, "")
	}
}

// pair has two worker numbers, and 40,000 of its IDs run 2.5 s ahead of the clock.
const pair = `{"layout":"time:41 worker:1 sequence:4","max_drift":"10s"}`

func TestAWorkerNumberPassesOnWithoutARepeat(t *testing.T) {
	node := startNode(t, "")
	define(t, node, "pair", pair)
	var ids []int64
	for range 3 {
		c := dial(t, node.Address)
		ids = append(ids, must(generator(t, c, "pair").Take(t.Context(), 40_000))...)
		equal(t, c.Close(), nil)
	}
	distinct(t, ids)
}

func TestWindowsAreExtendedWhileTheClockSteps(t *testing.T) {
	var offsetUs, extensions, calls atomic.Int64
	address := relay(t, startNode(t, ""), func(e *exchange) {
		if strings.Contains(e.body, extend) {
			extensions.Add(1)
		} else if e.isIssue() {
			calls.Add(1)
		}
	})
	skewed := func(s *settings) { s.clock.wall = func() int64 { return systemClock.wall() + offsetUs.Load() } }
	brief := generator(t, dial(t, address, skewed), "brief")
	var ids []int64
	for _, offset := range []time.Duration{0, -3 * time.Second, -time.Hour, 24 * time.Hour, 0} {
		offsetUs.Store(offset.Microseconds())
		enough := extensions.Load() + 1
		eventually(t, "an extension", func() bool {
			ids = append(ids, next(t, brief))
			return extensions.Load() >= enough
		})
	}
	rising(t, ids)
	equal(t, calls.Load(), 0)
	last := must(brief.Decode(t.Context(), strconv.FormatInt(ids[len(ids)-1], 10)))
	equal(t, time.Since(last.Time).Abs() < time.Minute, true)
}

func TestWithNoWorkerNumberANodeIssuesUntilOneIsFree(t *testing.T) {
	var calls atomic.Int64
	node := startNode(t, "")
	define(t, node, "pair", pair)
	address := relay(t, node, func(e *exchange) {
		if e.isIssue() {
			calls.Add(1)
		}
	})
	first := dial(t, address)
	held := must(generator(t, first, "pair").Take(t.Context(), 100))
	equal(t, calls.Load(), 0)
	second := generator(t, dial(t, address), "pair")
	equal(t, second.Prepare(t.Context()), nil)
	ids := must(second.Take(t.Context(), 40_000))
	equal(t, calls.Load(), 1)

	equal(t, first.Close(), nil)
	eventually(t, "local issuing", func() bool {
		before := calls.Load()
		ids = append(ids, next(t, second))
		return calls.Load() == before
	})
	rising(t, ids)
	distinct(t, held, ids)
}

func TestALostWindowIsReplaced(t *testing.T) {
	var claims atomic.Int64
	address := relay(t, startNode(t, ""), func(e *exchange) {
		if strings.Contains(e.body, claim) {
			claims.Add(1)
		} else if strings.Contains(e.body, extend) {
			e.status, e.reply = 200, fmt.Sprintf(`{"lost":true,"now_ms":%d}`, time.Now().UnixMilli())
		}
	})
	brief := generator(t, dial(t, address), "brief")
	var ids []int64
	eventually(t, "new claims", func() bool {
		ids = append(ids, must(brief.Take(t.Context(), 100))...)
		return claims.Load() > 3
	})
	rising(t, ids)
}

func TestATrendIssuesItsLastNumberAndThenRefuses(t *testing.T) {
	node := startNode(t, "")
	define(t, node, "last", `{"kind":"sequence","start":"9223372036854775801","increment":3}`)
	last := generator(t, dial(t, node.Address), "last")
	for _, want := range []int64{1<<63 - 7, 1<<63 - 4, 1<<63 - 1} {
		equal(t, next(t, last), want)
	}
	fails(t, errorOf(last.Next(t.Context())), ErrExhausted, "last")
}
