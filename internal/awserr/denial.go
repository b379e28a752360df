package awserr

import (
	"regexp"
	"strings"

	"github.com/karp-preflight/karp-preflight/internal/policy"
)

// Denial is what AWS says about a call that it refused. Any field may be absent.
type Denial struct {
	Layer            policy.Layer
	Explicit         bool
	Action, Resource string
	PolicyARN        string
	Encoded          string // EC2's blob for sts:DecodeAuthorizationMessage
}

// An endpoint policy can be named "transitively through a service control
// policy", so it is looked for first.
var layerPhrases = []struct {
	phrase string
	layer  policy.Layer
}{
	{"vpc endpoint policy", policy.VPCEndpoint},
	{"service control policy", policy.SCP},
	{"resource control policy", policy.RCP},
	{"permissions boundary", policy.Boundary},
	{"session policy", policy.Session},
	{"sessions policy", policy.Session},
	{"resource-based policy", policy.Resource},
	{"role trust policy", policy.Resource},
	{"identity-based policy", policy.Identity},
}

var (
	deniedAction   = regexp.MustCompile(`(?i)not authorized to perform: ([\w-]+:\w+)`)
	deniedResource = regexp.MustCompile(`(?i) on resource: "?(arn:[^\s"]*[^\s".])`)
	denyingPolicy  = regexp.MustCompile(`(?i)(?:policy|boundary|policy ARN): (arn:\S*[^\s.])`)
	encodedMessage = regexp.MustCompile(`(?i)encoded authorization failure message: (\S+)`)
)

// Denial parses the message of a Denied error.
func (e *Error) Denial() Denial {
	find := func(pattern *regexp.Regexp) string {
		if m := pattern.FindStringSubmatch(e.Message); m != nil {
			return m[1]
		}
		return ""
	}
	lower := strings.ToLower(e.Message)
	d := Denial{
		Explicit:  strings.Contains(lower, "explicit deny"),
		Action:    find(deniedAction),
		Resource:  find(deniedResource),
		PolicyARN: find(denyingPolicy),
		Encoded:   find(encodedMessage),
	}
	for _, l := range layerPhrases {
		if strings.Contains(lower, l.phrase) {
			d.Layer = l.layer
			break
		}
	}
	return d
}
