package fahao

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"fahao/internal/testnode"
)

const generators = `
[generators]
flake = { kind = "snowflake" }
brief = { kind = "snowflake", outage_budget = "1s" }
gene = { layout = "time:41 worker:6 sequence:12 gene:4" }
trend = { kind = "sequence" }
ticket = { kind = "sequence", format = "T-{n:6}" }
strict = { kind = "sequence", order = "strict" }
dense = { kind = "sequence", order = "dense" }
uuid = { kind = "uuid" }
`

// startNode also lets the test run beside others.
func startNode(t *testing.T, more string) *testnode.Node {
	t.Parallel()
	return testnode.Start(t, t.TempDir(), generators+more)
}

// define makes a generator that the node reserves nothing of, as it does of those in its config.
func define(t *testing.T, node *testnode.Node, name, definition string) {
	e := exchange{Request: httptest.NewRequest(http.MethodPut, "/v1/generators/"+name, nil), body: definition, node: node.Address}
	e.forward()
	equal(t, e.status, http.StatusCreated)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func dial(t *testing.T, addresses string, options ...Option) *Client {
	t.Helper()
	c, err := Dial(t.Context(), []string{addresses}, append(options, WithLogger(slog.New(slog.DiscardHandler)))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func generator(t *testing.T, c *Client, name string) *Generator {
	t.Helper()
	g, err := c.Generator(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func next(t *testing.T, g *Generator, params ...Param) int64 {
	id, err := g.Next(t.Context(), params...)
	if err != nil {
		t.Error(err)
	}
	return id
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func fails(t *testing.T, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q with %q", err, kind, words)
	}
}

func rising(t *testing.T, ids []int64) {
	t.Helper()
	for i := 1; i < len(ids); i++ {
		if ids[i] <= ids[i-1] {
			t.Fatalf("%d follows %d", ids[i], ids[i-1])
		}
	}
}

func distinct(t *testing.T, lists ...[]int64) []int64 {
	t.Helper()
	all := slices.Concat(lists...)
	slices.Sort(all)
	rising(t, all)
	return all
}

// together runs work in several goroutines, and gives what each returns.
func together[T any](count int, work func(index int) T) []T {
	results := make([]T, count)
	var group sync.WaitGroup
	for i := range count {
		group.Add(1)
		go func() {
			defer group.Done()
			results[i] = work(i)
		}()
	}
	group.Wait()
	return results
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// An exchange is one request through a relay. A test may read it, pass it on, and change the reply.
type exchange struct {
	*http.Request
	body, reply string
	status      int
	node        string
}

func (e *exchange) isIssue() bool { return strings.HasPrefix(e.URL.Path, "/v1/ids/") }

func (e *exchange) forward() {
	request := must(http.NewRequest(e.Method, "http://"+e.node+e.RequestURI, strings.NewReader(e.body)))
	request.Header = e.Header
	if response, err := http.DefaultTransport.RoundTrip(request); err != nil {
		e.status = http.StatusBadGateway
	} else {
		defer response.Body.Close()
		reply, _ := io.ReadAll(response.Body)
		e.status, e.reply = response.StatusCode, string(reply)
	}
}

func (e *exchange) refuse() {
	e.status, e.reply = http.StatusServiceUnavailable, `{"code":"unavailable","detail":"the relay says no"}`
}

// relayTo passes on whatever meddle does not answer.
func relayTo(node string, meddle func(*exchange)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		_, _ = body.ReadFrom(r.Body)
		e := &exchange{Request: r, body: body.String(), node: node}
		if meddle(e); e.status == 0 {
			e.forward()
		}
		w.WriteHeader(e.status)
		_, _ = io.WriteString(w, e.reply)
	})
}

// relay gives the address of a relay to node.
func relay(t *testing.T, node *testnode.Node, meddle func(*exchange)) string {
	server := httptest.NewServer(relayTo(node.Address, meddle))
	t.Cleanup(server.Close)
	return server.URL
}
