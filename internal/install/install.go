// Package install turns flags, files and cluster objects into one description
// of the install, in which each value knows its origin. It makes no request.
package install

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/karp-preflight/karp-preflight/internal/karpenter"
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

// File is the content of an input. Folder names the argument that it was found in, if any.
type File struct {
	Name    string
	Content []byte
	Folder  string
}

// Inputs is what the user said about the install.
type Inputs struct {
	Cluster, Role                      string
	Version, FromVersion, Kubernetes   string
	Namespace, ServiceAccount, Release string
	Endpoint, Queue                    *string
	Isolated                           *bool
	Files                              []File
	Set                                []string
	Vars                               map[string]string
	// Getenv may be nil.
	Getenv func(string) string
}

// Install describes what is about to run.
type Install struct {
	// Version is the release to check against, and Named the one that was asked for, if any.
	Version, Named karpenter.Version
	// From is the release that runs now, if it is another.
	From       karpenter.Version
	Kubernetes karpenter.Kubernetes

	Cluster, Role, Endpoint, Queue, Isolated Value
	// Namespace and ServiceAccount are not Given where nothing says them.
	Namespace, ServiceAccount Value
	// Flags holds the settings that were given as flags, by variable.
	Flags map[string]Value

	// Planned is the controller that the files describe, and Running the cluster's. Either may be nil.
	Planned, Running *Controller
	// Chart is the main chart's release and CRDChart that of karpenter-crd. Either may be nil.
	Chart, CRDChart *Release

	// Sources names the files that held something of Karpenter.
	Sources []string
	// Manifests holds every Karpenter object of the files, of whatever kind and version.
	Manifests []Object
	// Classes and Pools hold those of the files, then the cluster's others.
	Classes []*Class
	Pools   []*Pool
	// CRDs and Rules are those among the files.
	CRDs  []*CRD
	Rules []Rule
}

// Live is what the cluster holds of Karpenter.
type Live struct {
	Objects []yamldoc.Node
}

// Controller returns the controller that will run: the files', else the cluster's, else nil.
func (i *Install) Controller() *Controller { return cmp.Or(i.Planned, i.Running) }

// Env returns a variable of the controller that will run.
func (i *Install) Env(name string) Value {
	if c := i.Controller(); c != nil {
		return c.Env[name]
	}
	return Value{}
}

// Settings returns the settings that decide which calls the controller makes.
func (i *Install) Settings() karpenter.Settings {
	on := func(env string) bool { return karpenter.SettingOf(env).Span.Has(i.Version) && i.Env(env).True() }
	reserves := karpenter.ReservesByDefault.Has(i.Version)
	if gate, set := Gates(i.Env(karpenter.EnvGates).Text)["ReservedCapacity"]; set {
		reserves = Value{Text: gate}.True()
	}
	return karpenter.Settings{
		HasEndpoint:      i.Endpoint.Text != "" || i.Endpoint.Hidden,
		IsolatedVPC:      i.Isolated.True(),
		ReservedCapacity: reserves,
		EKSControlPlane:  on(karpenter.EnvControlPlane),
		ZonalShift:       on(karpenter.EnvZonalShift),
		DisableDryRun:    on(karpenter.EnvNoDryRun),
	}
}

// Gates parses FEATURE_GATES.
func Gates(setting string) map[string]string {
	gates := map[string]string{}
	for pair := range strings.SplitSeq(setting, ",") {
		if name, value, _ := strings.Cut(pair, "="); strings.TrimSpace(name) != "" {
			gates[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	return gates
}

// Describe merges the files with the flags and, if it was read, the cluster.
func (f *Files) Describe(live *Live) (*Install, error) {
	var there contents
	if live != nil {
		for _, n := range live.Objects {
			there.addObject(n)
		}
	}
	i := &Install{
		Sources:  f.sources,
		Chart:    f.chart,
		CRDChart: f.crdChart,
		CRDs:     f.crds,
		Rules:    f.rules,
		Running:  there.workload(),
	}
	rendered := f.workload()
	if err := i.setVersions(f.inputs, rendered); err != nil {
		return nil, err
	}
	i.Planned = rendered
	if f.chart != nil {
		i.Planned = f.chart.render(i.Version, f.inputs, i.Running)
		i.Planned.annotate(slices.Concat(f.accounts, there.accounts))
	}
	i.setSettings(f.inputs)
	i.setPod(f.inputs)
	i.Manifests = withInstalled(f.manifests, there.manifests)
	i.addObjects(slices.Concat(f.manifests, there.manifests))
	return i, nil
}

func (i *Install) setVersions(in Inputs, rendered *Controller) (err error) {
	var planned, running Value
	if i.Chart != nil {
		planned = i.Chart.Version
	} else if rendered != nil {
		planned = rendered.Version
	}
	if i.Running != nil {
		running = i.Running.Version
	}
	if i.Named, err = firstVersion(filledFlag("--karpenter-version", in.Version), planned, running); err != nil {
		return err
	}
	if i.From, err = firstVersion(filledFlag("--from-version", in.FromVersion), running); err != nil {
		return err
	}
	i.Version = i.Named
	if i.Named.IsZero() || i.Named.Compare(karpenter.Newest) > 0 {
		i.Version = karpenter.Newest
	} else if i.Named.Compare(karpenter.Oldest) < 0 {
		return fmt.Errorf("karpenter %s is older than %s, the first release with NodePools; pass the release to move to as "+
			"--karpenter-version", i.Named, karpenter.Oldest)
	}
	if i.From == i.Named {
		i.From = karpenter.Version{}
	}
	if in.Kubernetes != "" {
		if i.Kubernetes, err = karpenter.ParseKubernetes(in.Kubernetes); err != nil {
			return fmt.Errorf("--kubernetes-version: %w", err)
		}
	}
	return nil
}

func firstVersion(candidates ...Value) (karpenter.Version, error) {
	named := cmp.Or(candidates...)
	v, err := karpenter.ParseVersion(named.Text)
	switch {
	case named.Text == "":
		return karpenter.Version{}, nil
	case err != nil && named.Origin.Flag != "":
		return v, fmt.Errorf("%s: %w", named.Origin.Flag, err)
	case err != nil:
		return v, named.Origin.Errorf("%v; pass the release that it stands for as --karpenter-version", err)
	}
	return v, nil
}

func (i *Install) setSettings(in Inputs) {
	i.Flags = map[string]Value{
		karpenter.EnvCluster:  filledFlag("--cluster", in.Cluster),
		karpenter.EnvEndpoint: flagValue("--cluster-endpoint", in.Endpoint),
		karpenter.EnvQueue:    flagValue("--interruption-queue", in.Queue),
	}
	if in.Isolated != nil {
		i.Flags[karpenter.EnvIsolated] = filledFlag("--isolated-vpc", fmt.Sprint(*in.Isolated))
	}
	c := i.Controller()
	setting := func(env string) Value {
		switch {
		case i.Flags[env].Given:
			return i.Flags[env]
		case c != nil:
			return c.setting(env)
		case env == karpenter.EnvIsolated:
			return Value{}
		default:
			return filledFlag(text.Public("$"+env), in.getenv(env))
		}
	}
	i.Cluster, i.Endpoint = setting(karpenter.EnvCluster), setting(karpenter.EnvEndpoint)
	i.Queue, i.Isolated = setting(karpenter.EnvQueue), setting(karpenter.EnvIsolated)
	if i.Cluster.Text == "" && i.Running != nil {
		i.Cluster = i.Running.setting(karpenter.EnvCluster)
	}
}

func (i *Install) setPod(in Inputs) {
	c := cmp.Or(i.Controller(), &Controller{})
	i.Role = cmp.Or(filledFlag("--role", in.Role), c.Role)
	i.Namespace = cmp.Or(filledFlag("--namespace", in.Namespace), c.Namespace)
	i.ServiceAccount = cmp.Or(filledFlag("--service-account", in.ServiceAccount), c.ServiceAccount)
	if release := filledFlag("--release", in.Release); !i.ServiceAccount.Given && release.Given {
		release.Text = karpenter.FullName(release.Text, "", "")
		i.ServiceAccount = release
	}
}

func (in Inputs) getenv(name string) string {
	if in.Getenv == nil {
		return ""
	}
	return in.Getenv(name)
}

// withInstalled returns the files' objects, each with the cluster's of its kind and name.
func withInstalled(planned, installed []Object) []Object {
	byName := map[[2]string]yamldoc.Node{}
	for _, o := range installed {
		byName[o.key()] = o.Node
	}
	planned = slices.Clone(planned)
	for i, o := range planned {
		planned[i].Installed = byName[o.key()]
	}
	return planned
}

// addObjects keeps the first object of each kind and name.
func (i *Install) addObjects(objects []Object) {
	seen := map[[2]string]bool{}
	for _, o := range objects {
		if seen[o.key()] {
			continue
		}
		seen[o.key()] = true
		if o.Kind == KindClass {
			i.Classes = append(i.Classes, readClass(o))
		} else if o.Kind == KindPool {
			i.Pools = append(i.Pools, readPool(o))
		}
	}
}
