package install

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/strvals"

	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/yamldoc"
)

// Values are the layers of a release's values. Later ones win, as in Helm.
type Values []yamldoc.Node

// Get returns a value. A null in a later layer deletes it.
func (v Values) Get(path ...string) yamldoc.Node {
	for _, layer := range slices.Backward(v) {
		for depth, key := range path {
			if !layer.Has(key) {
				break
			}
			layer = layer.Get(key)
			if depth == len(path)-1 {
				return layer
			} else if layer.Kind() != yamldoc.Object {
				return yamldoc.Node{}
			}
		}
	}
	return yamldoc.Node{}
}

// At is Get for a path whose keys hold no dot.
func (v Values) At(dotted string) yamldoc.Node { return v.Get(strings.Split(dotted, ".")...) }

// Keys returns the keys of a merged map.
func (v Values) Keys(path ...string) []string {
	keys := map[string]bool{}
	for _, layer := range v {
		for _, key := range layer.Get(path...).Keys() {
			if v.Get(append(slices.Clip(path), key)...).Exists() {
				keys[key] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(keys))
}

// valuesFile is a document without a kind. sure is set if only Karpenter's chart has such keys.
type valuesFile struct {
	File
	node yamldoc.Node
	sure bool
}

var wrappedNodes = regexp.MustCompile(`(?i)^(?:ec2)?node(?:pool|class)(?:e?s)?$`)

func surelyValues(n yamldoc.Node) bool {
	named := func(key string) bool { return n.At(key).Exists() }
	return slices.ContainsFunc([]string{
		"settings.clusterName", "settings.clusterEndpoint", "settings.interruptionQueue", "settings.interruptionQueueName",
		"settings.aws",
		"settings.featureGates", "settings.isolatedVPC", "settings.eksControlPlane",
	}, named)
}

func maybeValues(n yamldoc.Node) bool {
	for key := range karpenter.ChartKeys() {
		if top, _, _ := strings.Cut(key, "."); n.Has(top) {
			return true
		}
	}
	return n.Has("clusterName")
}

// chartValues finds the chart's own values, at the top or under an umbrella chart's key.
func chartValues(doc yamldoc.Node) (n yamldoc.Node, sure bool) {
	if surelyValues(doc) {
		return doc, true
	} else if sub := doc.Get("karpenter"); maybeValues(sub) {
		return sub, surelyValues(sub) || len(sub.Keys()) > 1
	}
	for _, key := range doc.Keys() {
		if sub := doc.Get(key); surelyValues(sub) {
			return sub, true
		}
	}
	return doc, false
}

func (f *Files) addValues(file File, doc yamldoc.Node) (bool, error) {
	if ownGroup(groupOf(doc)) {
		return false, doc.Place().Errorf("this object has no kind")
	}
	for _, dependency := range doc.Get("dependencies").Items() {
		if dependency.Get("name").String() == mainChart {
			f.dependency = valueOf(dependency.Get("version"))
			return true, nil
		}
	}
	values, sure := chartValues(doc)
	for _, parent := range []yamldoc.Node{doc, values} {
		for _, key := range parent.Keys() {
			if nodes := parent.Get(key); wrappedNodes.MatchString(key) && len(nodes.Keys())+len(nodes.Items()) > 0 &&
				(sure || file.Folder == "") {
				return false,
					nodes.Place().Errorf("%s are values of a wrapper chart; pass its rendered output, from: helm template", key)
			}
		}
	}
	if !maybeValues(values) {
		return false, nil
	}
	f.values = append(f.values, valuesFile{file, values, sure})
	return sure || file.Folder == "", nil
}

// layer fills a layer's placeholders, and refuses what is left unfilled in the values that we read.
func (f *Files) layer(n yamldoc.Node) (yamldoc.Node, error) {
	n, err := f.fill(n)
	if err != nil {
		return n, err
	}
	return n,
		refuseLeftovers(n.Get("settings"), n.Get("serviceAccount"), n.At("controller.env"), n.Get("nameOverride"),
			n.Get("fullnameOverride"))
}

// setLayer parses assignments as helm's --set does, or its --set-string.
func setLayer(source string, asString bool, assignments ...string) (yamldoc.Node, error) {
	parse := strvals.ParseInto
	if asString {
		parse = strvals.ParseIntoString
	}
	values := map[string]any{}
	for _, assignment := range assignments {
		if err := parse(assignment, values); err != nil {
			return yamldoc.Node{}, fmt.Errorf("%s: %w; write KEY=VALUE, as for helm", source, err)
		}
	}
	n, _ := chartValues(yamldoc.Wrap(source, values))
	return n, nil
}

// looseValues returns the values files that no release named. In a folder nothing orders them, so they must agree.
func (f *Files) looseValues(release *Release) (Values, error) {
	var layers Values
	inFolder := map[string]yamldoc.Node{}
	for _, v := range f.values {
		// values-prod.yaml beside the chart's values.yaml is the chart's too, however little it holds.
		beside := strings.HasPrefix(filepath.Base(v.Name), "values") && slices.ContainsFunc(f.values, func(o valuesFile) bool {
			return o.sure && filepath.Dir(o.Name) == filepath.Dir(v.Name)
		})
		if v.Folder != "" && !v.sure && !beside {
			continue
		} else if v.Folder != "" && release != nil {
			return nil,
				v.node.Place().Errorf("the release at %s does not name these values, "+
					"so the folder holds several installs; name each file with -f", release.Origin)
		}
		layer, err := f.layer(v.node)
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer)
		if v.Folder == "" {
			continue
		}
		layer.Walk(func(_ string, n yamldoc.Node) bool {
			key := v.Folder + strings.Join(n.Path()[len(layer.Path()):], ".")
			if earlier, set := inFolder[key]; set && earlier.String() != n.String() && err == nil {
				err = n.Place().Errorf("%s sets this differently, so the folder holds several installs or needs an order; name "+
					"each file with -f", earlier.Place())
			}
			inFolder[key] = n
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	return layers, nil
}
