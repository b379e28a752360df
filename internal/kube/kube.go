// Package kube reads a cluster, with get and list only. Each read is made once per run.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/karp-preflight/karp-preflight/internal/fact"
	"github.com/karp-preflight/karp-preflight/internal/install"
	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/text"
	"github.com/karp-preflight/karp-preflight/internal/yamldoc"
)

const (
	// requestTimeout is shorter than the 30 seconds for which the API server waits on a dead webhook.
	requestTimeout = 15 * time.Second
	pageSize       = 500
)

// Client reads one cluster.
type Client struct {
	cache *fact.Cache
	api   *dynamic.DynamicClient
	rest  *rest.RESTClient
	// broken is why the cluster cannot be read at all.
	broken error
}

// New returns a client that can only read.
func New(config *rest.Config, cache *fact.Cache) (*Client, error) {
	config = dynamic.ConfigFor(config)
	config.Timeout = requestTimeout
	config.QPS = 20
	config.Burst = 40
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return getOnly{next} })
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be used: %w", err)
	}
	return &Client{cache: cache, api: dynamic.New(client), rest: client}, nil
}

// Unreachable returns a client whose every read fails with err.
func Unreachable(err error, cache *fact.Cache) *Client { return &Client{cache: cache, broken: err} }

type getOnly struct{ next http.RoundTripper }

func (g getOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet {
		return nil, fmt.Errorf("karp-preflight only reads, and refuses this %s", r.Method)
	}
	return g.next.RoundTrip(r)
}

// Error is a failed read of the cluster.
type Error struct {
	Resource text.Public
	Err      error
}

func (e *Error) Error() string { return e.Text().String() }
func (e *Error) Unwrap() error { return e.Err }

// Conversion reports whether a conversion webhook made the read fail.
func (e *Error) Conversion() bool { return strings.Contains(e.Err.Error(), "conversion webhook") }

// Text says what went wrong, and what would help.
func (e *Error) Text() text.Text {
	switch {
	case apierrors.IsForbidden(e.Err):
		return text.F("Reading %s in the cluster is forbidden. Bind the caller to the ClusterRole in docs/inputs.md.", e.Resource)
	case apierrors.IsUnauthorized(e.Err):
		return text.F("The cluster does not accept the caller's credentials. Log in again or, on EKS, give the caller an access entry.")
	case e.Conversion():
		return text.F("The cluster cannot list %s, because a conversion webhook fails. See crd.webhook.", e.Resource)
	case errors.Is(e.Err, context.DeadlineExceeded) || errors.Is(e.Err, context.Canceled):
		return text.F("The cluster did not answer in time for %s. Check the way to its API server, or raise --timeout.",
			e.Resource)
	default:
		return text.F("Reading %s in the cluster failed: %s", e.Resource, text.Named("error", e.Err.Error()))
	}
}

// query is one get or list.
type query struct {
	groupVersion              string
	resource                  text.Public
	namespace, name, selector string
}

// read returns no objects, and no error, for a name or a kind that the cluster does not have.
func (c *Client) read(ctx context.Context, q query) ([]yamldoc.Node, error) {
	if c.broken != nil {
		return nil, c.broken
	}
	return fact.Get(ctx, c.cache, fmt.Sprintf("kube %q", q), func(ctx context.Context) ([]yamldoc.Node, error) {
		nodes, err := c.fetch(ctx, q)
		if err != nil && !isAbsent(err) {
			return nil, &Error{q.resource, err}
		}
		return nodes, nil
	})
}

// isAbsent tells the API server's own 404 from a proxy's error page.
func isAbsent(err error) bool {
	return apierrors.IsNotFound(err) && !strings.Contains(strings.ToLower(fmt.Sprintf("%+v", errorDetails(err))), "<html")
}

func errorDetails(err error) *metav1.StatusDetails {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus.Details
	}
	return nil
}

func (c *Client) fetch(ctx context.Context, q query) ([]yamldoc.Node, error) {
	gv, err := schema.ParseGroupVersion(q.groupVersion)
	if err != nil {
		return nil, err
	}
	resource := c.api.Resource(gv.WithResource(string(q.resource))).Namespace(q.namespace)
	if q.name != "" {
		object, err := resource.Get(ctx, q.name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return []yamldoc.Node{yamldoc.Wrap(install.ClusterSource, object.Object)}, nil
	}
	var nodes []yamldoc.Node
	for options := (metav1.ListOptions{LabelSelector: q.selector, Limit: pageSize}); ; {
		page, err := resource.List(ctx, options)
		if err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			item.SetManagedFields(nil)
			nodes = append(nodes, yamldoc.Wrap(install.ClusterSource, item.Object))
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return nodes, nil
		}
	}
}

// get returns one object, which is absent if the cluster has none of that name.
func (c *Client) get(ctx context.Context, q query) (yamldoc.Node, error) {
	nodes, err := c.read(ctx, q)
	if len(nodes) == 0 {
		return yamldoc.Node{}, err
	}
	return nodes[0], nil
}

// Version returns the cluster's Kubernetes version.
func (c *Client) Version(ctx context.Context) (karpenter.Kubernetes, error) {
	if c.broken != nil {
		return 0, c.broken
	}
	return fact.Get(ctx, c.cache, "kube version", func(ctx context.Context) (karpenter.Kubernetes, error) {
		var info version.Info
		body, err := c.rest.Get().AbsPath("/version").SetHeader("Accept", "application/json").DoRaw(ctx)
		if err == nil {
			err = json.Unmarshal(body, &info)
		}
		if err != nil {
			return 0, &Error{"its version", err}
		}
		return karpenter.ParseKubernetes(info.GitVersion)
	})
}
