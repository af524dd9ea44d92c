package fahao

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"fahao/internal/testnode"
)

func TestBadSettingsFailBeforeAnyCall(t *testing.T) {
	address := testnode.FreeAddress(t)
	dial := func(address string, options ...Option) error {
		return errorOf(Dial(t.Context(), []string{address}, options...))
	}
	for words, err := range map[string]error{
		"at least one node": dial(" , "),
		`"ftp://`:           dial("ftp://" + address),
		":70700":            dial("127.0.0.1:70700"),
		"no password":       dial("http://me:hunter2@" + address),
		"control character": dial(address, WithToken("hunter2\n2")),
		"above zero":        dial(address, WithTimeout(0)),
		"write https://":    dial("http://"+address, WithTLS(&tls.Config{})),
	} {
		fails(t, err, ErrInvalidRequest, words)
		equal(t, strings.Contains(err.Error(), "hunter2"), false)
	}
}

func TestAWrongAddressTokenOrNameIsNotWaitedFor(t *testing.T) {
	node, ctx := startNode(t, "[tokens.app]\nsecret = 'sesame'\ngenerators = ['t*']"), t.Context()
	dead, patient := testnode.FreeAddress(t), WithTimeout(24*time.Hour)
	_, err := Dial(ctx, []string{dead}, patient)
	fails(t, err, ErrUnavailable, dead)
	equal(t, errors.Is(err, syscall.ECONNREFUSED) && IsRetryable(err), true)

	fails(t, errorOf(dial(t, node.Address, patient, WithToken("barley")).Generator(ctx, "trend")), ErrUnauthenticated, "")
	c := dial(t, dead+","+node.Address, patient, WithToken("sesame\n"))
	fails(t, errorOf(c.Generator(ctx, "flake")), ErrForbidden, "")
	fails(t, errorOf(c.Generator(ctx, "trendy")), ErrNotFound, "trendy")
	equal(t, next(t, generator(t, c, "trend")) > 0, true)

	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	fails(t, errorOf(dial(t, other.URL, patient).Generator(ctx, "trend")), ErrUnavailable, "fahao node's HTTP port")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	// Only for its certificate, which names 127.0.0.1.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	folder, certificate := t.TempDir(), donor.TLS.Certificates[0]
	for file, block := range map[string]*pem.Block{
		"cert": {Type: "CERTIFICATE", Bytes: certificate.Certificate[0]},
		"key":  {Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))},
	} {
		equal(t, os.WriteFile(filepath.Join(folder, file), pem.EncodeToMemory(block), 0o600), nil)
	}
	node, authorities := testnode.Start(t, folder, generators, "--tls-cert=cert", "--tls-key=key"), x509.NewCertPool()
	authorities.AddCert(donor.Certificate())
	equal(t, next(t, generator(t, dial(t, node.Address, WithTLS(&tls.Config{RootCAs: authorities})), "dense")), 1)
	fails(t, errorOf(Dial(t.Context(), []string{node.Address}, WithTLS(&tls.Config{RootCAs: x509.NewCertPool()}))), ErrUnavailable, "certificate")
	fails(t, errorOf(Dial(t.Context(), []string{node.Address})), ErrUnavailable, "scheme")
}

func TestAUnixSocket(t *testing.T) {
	node, path := startNode(t, ""), filepath.Join(t.TempDir(), "s")
	server := http.Server{Handler: relayTo(node.Address, func(*exchange) {})}
	go server.Serve(must(net.Listen("unix", path)))
	defer server.Close()
	equal(t, next(t, generator(t, dial(t, "unix:"+path), "dense")), 1)
}

func TestCallsOutliveANodeAndAReserveOutlivesThemAll(t *testing.T) {
	t.Parallel()
	folder, ctx := t.TempDir(), t.Context()
	nodes := []*testnode.Node{testnode.Start(t, folder, generators), testnode.Start(t, folder, generators)}
	c := dial(t, nodes[0].Address+","+nodes[1].Address)
	dense, flake, trend := generator(t, c, "dense"), generator(t, c, "flake"), generator(t, c, "trend")
	equal(t, errors.Join(flake.Prepare(ctx), trend.Prepare(ctx)), nil)
	equal(t, next(t, dense), 1)
	nodes[dense.route.current.Load()].Kill()
	equal(t, next(t, dense), 2)

	nodes[0].Kill()
	nodes[1].Kill()
	rising(t, must(flake.Take(ctx, MaxCount)))
	rising(t, must(trend.Take(ctx, lowStock)))
	for _, g := range []*Generator{dense, trend} {
		limited, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		_, err := g.Take(limited, 900)
		cancel()
		fails(t, err, context.DeadlineExceeded, "")
		fails(t, err, ErrUnavailable, "no node could serve")
	}
}

func TestASilentNodeIsPassedOver(t *testing.T) {
	node := startNode(t, "")
	silent := relay(t, node, func(e *exchange) {
		<-e.Context().Done()
		e.refuse()
	})
	dense := generator(t, dial(t, silent+","+node.Address, WithNodeTimeout(time.Second)), "dense")
	dense.route.current.Store(0)
	equal(t, next(t, dense), 1)
	equal(t, dense.route.current.Load(), 1)
}

func TestTheOtherSiteServesWhenOneIsLost(t *testing.T) {
	t.Parallel()
	folder, ctx := t.TempDir(), t.Context()
	first := testnode.Start(t, folder, generators, "--store=sqlite://a.db")
	split := exec.Command(os.Getenv("FAHAO_BINARY"), "split", "--from=sqlite://a.db", "--to=sqlite://b.db")
	split.Dir = folder
	if output, err := split.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	second := testnode.Start(t, t.TempDir(), "", "--store=sqlite://"+folder+"/b.db")
	c := dial(t, first.Address+","+second.Address)
	trend, brief := generator(t, c, "trend"), generator(t, c, "brief")
	trend.route.current.Store(0)
	brief.route.current.Store(0)
	before, flakes := must(trend.Take(ctx, 100)), must(brief.Take(ctx, 100))
	// Others take more, so that the first site gets far ahead of the second.
	must(trend.Take(ctx, MaxCount, IdempotencyKey("k")))
	before = append(before, must(trend.Take(ctx, 5000))...)

	first.Kill()
	var after []int64
	eventually(t, "the second site's ranges", func() bool {
		after = append(after, must(trend.Take(ctx, MaxCount))...)
		return !slices.IsSorted(after)
	})
	distinct(t, before, after)
	worker := func(id int64) int64 { return id >> 12 & 1023 }
	eventually(t, "the second site's worker number", func() bool {
		flakes = append(flakes, next(t, brief))
		return worker(flakes[len(flakes)-1]) != worker(flakes[0])
	})
	distinct(t, flakes)
}

func TestAGeneratorThatOneSiteLacksIsFoundAtAnother(t *testing.T) {
	with, without := startNode(t, ""), testnode.Start(t, t.TempDir(), "")
	dense := generator(t, dial(t, without.Address+","+with.Address), "dense")
	dense.route.current.Store(0)
	equal(t, next(t, dense), 1)
}

func TestCallsOverTheRateWait(t *testing.T) {
	c := dial(t, startNode(t, "[tokens.app]\nsecret = 's'\nrate = 20").Address, WithToken("s"))
	dense := generator(t, c, "dense")
	equal(t, distinct(t, together(30, func(int) int64 { return next(t, dense) }))[29], 30)
}

// rewrite replaces a key's value in the replies to requests that match.
func rewrite(matches func(*exchange) bool, key, value string) func(*exchange) {
	pattern := regexp.MustCompile(`"` + key + `":("[^"]*"|\[[^]]*]|[^,}]*)`)
	return func(e *exchange) {
		if matches(e) {
			e.forward()
			e.reply = pattern.ReplaceAllLiteralString(e.reply, fmt.Sprintf("%q:%s", key, value))
		}
	}
}

func isTerms(e *exchange) bool { return e.Method == http.MethodGet }

func isPost(e *exchange) bool { return e.Method == http.MethodPost }

func TestAMalformedReplyYieldsNoID(t *testing.T) {
	node := startNode(t, "")
	for _, bad := range [][3]string{
		{"trend", "first", "null"}, {"trend", "first", `"-5"`}, {"trend", "first", `"9223372036854775807"`},
		{"trend", "count", "0"}, {"trend", "increment", "0"}, {"trend", "increment", "4611686018427387904"},
		{"trend", "period", "1"}, {"trend", "now_ms", "9000000000000000"},
		{"flake", "worker", "1024"}, {"flake", "worker", "null"}, {"flake", "from", "null"},
		{"flake", "until", `"1"`}, {"flake", "until", `"2199023255553"`},
		{"dense", "ids", "[]"}, {"dense", "ids", `["x"]`}, {"dense", "ids", `["-1"]`}, {"uuid", "ids", "[null]"},
	} {
		t.Run(strings.Join(bad[:], " "), func(t *testing.T) {
			t.Parallel()
			g := generator(t, dial(t, relay(t, node, rewrite(isPost, bad[1], bad[2]))), bad[0])
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			// Such a reply is asked for again, so the caller leaves once it has been rejected.
			go func() {
				for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
					if g.route.trouble.Load() != nil {
						cancel()
					}
				}
			}()
			fails(t, errorOf(g.NextString(ctx)), ErrUnavailable, "malformed")
		})
	}
}

func TestTermsThatCouldRepeatAnIDAreNotIssuedFrom(t *testing.T) {
	node := startNode(t, "")
	for _, bad := range [][2]string{{"shift", "0"}, {"bits", "0"}, {"tick_ms", "0"}, {"last_tick", `"2199023255552"`}} {
		c := dial(t, relay(t, node, rewrite(isTerms, bad[0], bad[1])))
		fails(t, errorOf(c.Generator(t.Context(), "flake")), ErrUnavailable, "malformed")
	}
	for _, newer := range [][2]string{{"role", `"region"`}, {"kind", `"nanoid"`}, {"max_drift", `"1s","shards":4`}} {
		flake := generator(t, dial(t, relay(t, node, rewrite(isTerms, newer[0], newer[1]))), "flake")
		equal(t, flake.IsLocal(), false)
		equal(t, next(t, flake) > 0, true)
	}
}

func TestARepeatedGrantStopsTheGenerator(t *testing.T) {
	node := startNode(t, "")
	for _, name := range []string{"trend", "brief"} {
		var first atomic.Pointer[string]
		g := generator(t, dial(t, relay(t, node, func(e *exchange) {
			switch {
			case strings.Contains(e.body, extend):
				e.status, e.reply = 200, fmt.Sprintf(`{"lost":true,"now_ms":%d}`, time.Now().UnixMilli())
			case isPost(e):
				e.forward()
				reply := e.reply
				first.CompareAndSwap(nil, &reply)
				e.reply = *first.Load()
			}
		})), name)
		var ids []int64
		eventually(t, "a refusal", func() bool {
			more, err := g.Take(t.Context(), 100)
			ids = append(ids, more...)
			rising(t, ids)
			return err != nil
		})
		fails(t, errorOf(g.Next(t.Context())), ErrConflict, "fahao recover")
	}
}

func TestRangesOfSitesMayStepDownButNotMeet(t *testing.T) {
	sequence := &terms{Sequence: &sequenceTerms{Start: 1, Increment: 1, Last: 1 << 40}}
	reserve := newTrend(sequence, &dispenser{clock: systemClock})
	for _, step := range []struct {
		first, increment int
		isAccepted       bool
	}{{1, 1, true}, {1001, 2, true}, {12, 2, true}, {10, 4, false}, {34, 4, true}, {32, 4, true}, {1003, 4, false}, {36, 2, false}} {
		reply := `{"first":%d,"increment":%d,"count":10,"period":0,"left":0,"receipt":"","now_ms":0}`
		err := reserve.accept(nil, must(readGrant(fmt.Appendf(nil, reply, step.first, step.increment))))
		if (err == nil) != step.isAccepted {
			t.Errorf("%+v: %v", step, err)
		}
	}
}
