package fahao

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// TestMain makes this program a client for the test of all languages together, if ISSUE_AS_CLIENT is "NODES NAME".
// It then prints IDs until its input ends.
func TestMain(m *testing.M) {
	nodes, name, isClient := strings.Cut(os.Getenv("ISSUE_AS_CLIENT"), " ")
	if !isClient {
		m.Run()
		return
	}
	// Go reads the clock without libc, so libfaketime's offset is applied here.
	var offsetUs atomic.Int64
	skewed := func(s *settings) { s.clock.wall = func() int64 { return systemClock.wall() + offsetUs.Load() } }
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		must(io.Copy(io.Discard, os.Stdin))
	}()
	c := must(Dial(context.Background(), []string{nodes}, skewed))
	defer c.Close()
	for g := must(c.Generator(context.Background(), name)); ctx.Err() == nil; time.Sleep(time.Millisecond) {
		if file := os.Getenv("FAKETIME_TIMESTAMP_FILE"); file != "" {
			offsetUs.Store(1e6 * must(strconv.ParseInt(strings.TrimSpace(string(must(os.ReadFile(file)))), 10, 64)))
		}
		fmt.Println(must(g.Next(context.Background())))
	}
}
