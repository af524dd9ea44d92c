// Package testnode starts real nodes on loopback, for tests. FAHAO_BINARY names the program.
package testnode

import (
	"bufio"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Node is killed when its test ends.
type Node struct {
	// Address is that of its HTTP listener.
	Address string
	command *exec.Cmd
}

// FreeAddress is one that nothing listens on.
func FreeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// Start runs a node with a TOML config, and waits until it is ready. Nodes in one folder share a store.
func Start(t testing.TB, folder, config string, flags ...string) *Node {
	t.Helper()
	// Another program may take a port between its choice and its use.
	for {
		n, log := start(t, folder, config, flags)
		if n != nil {
			return n
		}
		if !strings.Contains(log, "in use") {
			t.Fatalf("the node did not start:\n%s", log)
		}
	}
}

func start(t testing.TB, folder, config string, flags []string) (*Node, string) {
	file := filepath.Join(t.TempDir(), "fahao.toml")
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	n := &Node{Address: FreeAddress(t)}
	flags = append([]string{"serve", "--http", n.Address, "--config", file, "--threads=1"}, flags...)
	n.command = exec.Command(os.Getenv("FAHAO_BINARY"), flags...)
	n.command.Dir = folder
	output, err := n.command.StderrPipe()
	if err == nil {
		err = n.command.Start()
	}
	if err != nil {
		t.Fatalf("set FAHAO_BINARY to the absolute path of the fahao program: %v", err)
	}
	t.Cleanup(n.Kill)
	var log strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); log.WriteString(lines.Text() + "\n") {
		if strings.Contains(lines.Text(), ": ready ") {
			go io.Copy(io.Discard, output)
			return n, ""
		}
	}
	return nil, log.String()
}

// Kill ends the node at once. It may have ended already.
func (n *Node) Kill() {
	_ = n.command.Process.Kill()
	_ = n.command.Wait()
}
