package fahao

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// The most that is read of a reply. It holds 100,000 IDs of the longest format.
const maxReplyBytes = 64 << 20

// A node is one HTTP listener.
type node struct {
	address string
	// base is what a route's path is appended to.
	base      string
	bearer    string
	transport *http.Transport
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

// parseNodes also takes several addresses in one string, as an environment variable would hold them.
func parseNodes(addresses []string, s *settings) ([]*node, error) {
	var bearer string
	if s.token != nil {
		secret := strings.TrimFunc(*s.token, isBlank)
		if secret == "" || strings.ContainsFunc(secret, unicode.IsControl) {
			return nil, ErrInvalidRequest.with("the token is empty or holds a control character")
		}
		bearer = "Bearer " + secret
	}
	var nodes []*node
	for address := range strings.FieldsFuncSeq(strings.Join(addresses, ","), func(r rune) bool { return r == ',' || isBlank(r) }) {
		// No proxy and no redirect is followed, so the token goes only where the caller said.
		n := &node{address: address, bearer: bearer, transport: &http.Transport{
			TLSClientConfig:     s.tls.Clone(),
			MaxIdleConnsPerHost: 64,
			IdleConnTimeout:     30 * time.Second,
			DisableCompression:  true,
		}}
		if err := n.locate(s.tls != nil); err != nil {
			return nil, err
		}
		nodes = append(nodes, n)
	}
	if len(nodes) == 0 {
		return nil, ErrInvalidRequest.with("name at least one node, such as 127.0.0.1:7070")
	}
	return nodes, nil
}

func (n *node) locate(needsTLS bool) error {
	scheme := "http"
	if needsTLS {
		scheme = "https"
	}
	if path, ok := strings.CutPrefix(n.address, "unix:"); ok && path != "" {
		n.base = scheme + "://localhost"
		n.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		}
		return nil
	}
	// These may hold a secret, so the message must not repeat the address.
	if strings.ContainsAny(n.address, "@?#") {
		return ErrInvalidRequest.with("a node's address takes no password or query: give the secret to WithToken")
	}
	text, hasScheme := n.address, strings.Contains(n.address, "://")
	if !hasScheme {
		text = scheme + "://" + text
	}
	u, err := url.Parse(text)
	if err == nil && u.Port() != "" {
		_, err = strconv.ParseUint(u.Port(), 10, 16)
	}
	if err != nil || u.Hostname() == "" || strings.HasSuffix(u.Host, ":") || u.Scheme != "http" && u.Scheme != "https" {
		return ErrInvalidRequest.with("%q is not a node's address: write HOST:PORT or https://HOST:PORT", n.address)
	}
	if needsTLS && u.Scheme == "http" {
		return ErrInvalidRequest.with("WithTLS is set, but %s would not use it: write https://", n.address)
	}
	if !hasScheme && u.Port() == "" {
		u.Host += ":7070"
	}
	n.base = strings.TrimRight(u.String(), "/")
	return nil
}

// send makes one attempt. Its errors are of type *Error, if those of c.read are.
func (n *node) send(ctx context.Context, c call) error {
	method := http.MethodGet
	if c.post {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, n.base+c.path, bytes.NewReader(c.body))
	if err != nil {
		return ErrInvalidRequest.with("%v", err)
	}
	for name, value := range map[string]string{"Authorization": n.bearer, "Idempotency-Key": c.idempotencyKey} {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	if c.body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	var body []byte
	response, err := n.transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return ErrUnavailable.with("no answer in time")
	case err != nil:
		return ErrUnavailable.with("%v; check the address, its scheme and that the node is up", err).causedBy(err)
	case c.read == nil:
		return nil
	case response.StatusCode == http.StatusOK:
		return c.read(body)
	}
	var problem Error
	if json.Unmarshal(body, &problem) != nil || problem.Code == "" {
		return malformed(response.Status)
	}
	// A newer server may have codes that this client does not know.
	if response.StatusCode >= http.StatusInternalServerError {
		problem.Code = ErrUnavailable.Code
	}
	return &problem
}
