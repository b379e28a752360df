package install

import (
	"slices"
	"strings"

	"github.com/karp-preflight/karp-preflight/internal/text"
	"github.com/karp-preflight/karp-preflight/internal/yamldoc"
)

// Origin says where a value came from. At most one of its fields is set.
type Origin struct {
	yamldoc.Place
	Flag      text.Public
	InCluster bool
}

// The names of the sources that are no file.
const (
	// ClusterSource stands for the cluster in the Place of what was read from it.
	ClusterSource = "the cluster"
	setSource     = "--set"
)

// OriginOf returns where a node stands.
func OriginOf(n yamldoc.Node) Origin {
	switch at := n.Place(); at.File {
	case ClusterSource:
		return Origin{InCluster: true}
	case setSource:
		return Origin{Flag: setSource}
	default:
		return Origin{Place: at}
	}
}

// Value is a setting.
type Value struct {
	Text string
	// Given tells a setting that is known to be empty from one that nobody mentioned.
	Given bool
	// Hidden is set where the value comes from a Secret or ConfigMap at run time.
	Hidden bool
	// Direct is set for a variable that is written out, as in controller.env, and so wins over the chart's key for it.
	Direct bool
	Origin Origin
}

func valueOf(n yamldoc.Node) Value {
	if !n.Exists() {
		return Value{}
	}
	return Value{Text: n.String(), Given: true, Origin: OriginOf(n)}
}

func flagValue(flag text.Public, s *string) Value {
	if s == nil {
		return Value{}
	}
	return Value{Text: strings.TrimSpace(*s), Given: true, Origin: Origin{Flag: flag}}
}

func filledFlag(flag text.Public, s string) Value {
	if strings.TrimSpace(s) == "" {
		return Value{}
	}
	return flagValue(flag, &s)
}

// True reports whether the controller would take the value as true.
func (v Value) True() bool {
	return slices.Contains([]string{"1", "t", "T", "true", "TRUE", "True"}, v.Text)
}
