package fact

import "github.com/karp-preflight/karp-preflight/internal/text"

// Method is a way of knowing.
type Method string

// The methods, as reports name them.
const (
	Simulation Method = "simulation"
	Live       Method = "live"
	DryRun     Method = "dry-run"
	Policy     Method = "policy"
	File       Method = "file"
	Cluster    Method = "cluster"
)

// The identities, as reports name them.
const (
	Caller    = "caller"
	Principal = "principal"
	NodeRole  = "node-role"
)

// Evidence is how something is known.
type Evidence struct {
	Method                                Method
	As                                    string
	Detail                                text.Text
	Region, ErrorCode, RequestID, Encoded string
}
