// Package fahao is a client of a fahao cluster that issues IDs in your own process.
//
//	client, err := fahao.Dial(ctx, []string{"a:7070", "b:7070"})
//	orders, err := client.Generator(ctx, "order")
//	id, err := orders.Next(ctx)
//
// Snowflakes and trend sequences are served from memory, out of grants that a goroutine reserves ahead of need.
// Other generators are asked for each call, and callers who wait at the same time share one request.
package fahao

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"regexp"
	"sync"
	"time"
)

// An Option is a setting of [Dial].
type Option func(*settings)

type settings struct {
	token       *string
	tls         *tls.Config
	timeout     time.Duration
	nodeTimeout time.Duration
	log         *slog.Logger
	clock       clock
}

// WithToken gives the secret of a token with the scope "issue".
func WithToken(secret string) Option { return func(s *settings) { s.token = &secret } }

// WithTLS reaches every node through TLS. Without it, https:// addresses are checked against the system's authorities.
func WithTLS(config *tls.Config) Option { return func(s *settings) { s.tls = config } }

// WithTimeout limits a call, retries included, unless its context ends sooner. The default is 10 s.
func WithTimeout(limit time.Duration) Option { return func(s *settings) { s.timeout = limit } }

// WithNodeTimeout limits how long one node may take before the next is tried. The default is 2 s, which is doubled
// each time that all have been tried.
func WithNodeTimeout(limit time.Duration) Option { return func(s *settings) { s.nodeTimeout = limit } }

// WithLogger receives a warning when reserving ahead begins to fail. The default is [slog.Default].
func WithLogger(log *slog.Logger) Option { return func(s *settings) { s.log = log } }

// A Client holds the nodes of a cluster, or of several sites. Make one for the whole process, and share it.
type Client struct {
	settings
	nodes []*node
	// life ends with Close.
	life context.Context
	end  context.CancelFunc

	mu sync.Mutex
	// One for each name, so that a process holds one worker number and its IDs rise.
	generators map[string]*Generator
}

// Dial makes a client, and checks that one of the nodes answers. An address is HOST:PORT, a URL, or unix:PATH.
// The context limits only this call.
func Dial(ctx context.Context, addresses []string, options ...Option) (*Client, error) {
	c := &Client{
		settings:   settings{timeout: 10 * time.Second, nodeTimeout: 2 * time.Second, clock: systemClock},
		generators: map[string]*Generator{},
	}
	for _, option := range options {
		option(&c.settings)
	}
	if min(c.timeout, c.nodeTimeout) <= 0 || max(c.timeout, c.nodeTimeout) > 24*time.Hour {
		return nil, ErrInvalidRequest.with("a timeout must be above zero and at most a day")
	}
	if c.log == nil {
		c.log = slog.Default()
	}
	var err error
	if c.nodes, err = parseNodes(addresses, &c.settings); err != nil {
		return nil, err
	}
	c.life, c.end = context.WithCancel(context.Background())
	if err := c.newRoute().send(ctx, call{path: "/healthz", oneRound: true}); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

var generatorName = regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,128}$`)

// Generator returns the generator called name. The first time, each node is tried once, so that a wrong token or
// name fails at once. The context limits only this call.
func (c *Client) Generator(ctx context.Context, name string) (*Generator, error) {
	if !generatorName.MatchString(name) || name == "." || name == ".." {
		return nil, ErrInvalidRequest.with("%.140q is not a generator's name: use 1 to 128 letters, digits and _ - . :", name)
	}
	if g, err := c.register(name, nil); g != nil || err != nil {
		return g, err
	}
	route := c.newRoute()
	var found *terms
	read := func(body []byte) (err error) {
		found, err = readTerms(body)
		return err
	}
	if err := route.send(ctx, call{path: reservePath(name), oneRound: true, read: read}); err != nil {
		return nil, err
	}
	return c.register(name, newGenerator(name, found, route))
}

// register keeps made unless the name has a generator, and returns the one that it has.
func (c *Client) register(name string, made *Generator) (*Generator, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return nil, ErrClosed
	}
	if c.generators[name] == nil && made != nil {
		c.generators[name] = made
	}
	return c.generators[name], nil
}

// Close stops issuing for good, and gives back what is unused. Leaving without it, or its failing, costs only a gap
// and keeps a worker number from others until its window ends.
func (c *Client) Close() error {
	c.mu.Lock()
	c.end()
	generators := c.generators
	c.generators = nil
	c.mu.Unlock()

	results := make(chan error)
	for _, g := range generators {
		go func() { results <- g.close() }()
	}
	var err error
	for range generators {
		err = errors.Join(err, <-results)
	}
	for _, node := range c.nodes {
		node.transport.CloseIdleConnections()
	}
	return err
}
