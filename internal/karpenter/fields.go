package karpenter

import (
	"math"
	"regexp"
	"slices"
	"strings"
)

// Field is a field below the spec of an EC2NodeClass or a NodePool.
type Field struct {
	// Path has [] for the items of a list and * for the values of a map.
	Path string
	// Type is a JSON type, "integer", or "" for a number or a string.
	Type     string
	Span     Span
	Required bool
	Enum     []string
	Pattern  *regexp.Regexp
	// Bounds limits an integer, or the length of a list. Zero is no limit.
	Bounds [2]int
	// API is set for a field that only one API version has.
	API string
}

func field(path, kind string) Field          { return Field{Path: path, Type: kind} }
func str(path string) Field                  { return field(path, "string") }
func object(path string) Field               { return field(path, "object") }
func boolean(path string) Field              { return field(path, "boolean") }
func integer(path string) Field              { return field(path, "integer") }
func list(path string, most int) Field       { return field(path, "array").within(0, most) }
func (f Field) from(release string) Field    { f.Span = since(release); return f }
func (f Field) during(s Span) Field          { f.Span = s; return f }
func (f Field) v1() Field                    { f.API = "v1"; return f }
func (f Field) beta() Field                  { f.API = "v1beta1"; return f }
func (f Field) required() Field              { f.Required = true; return f }
func (f Field) oneOf(values ...string) Field { f.Enum = values; return f }
func (f Field) like(pattern string) Field    { f.Pattern = regexp.MustCompile(pattern); return f }
func (f Field) within(least, most int) Field { f.Bounds = [2]int{least, most}; return f }
func count(path string) Field                { return integer(path).within(0, math.MaxInt32) }

const (
	duration = `^(([0-9]+(s|m|h))+|Never)$`
	amount   = `([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?`
	quantity = `^[+-]?` + amount + `$`
	// reserve is not negative, and threshold may be a percentage.
	reserve   = `^\+?` + amount + `$`
	threshold = `^(([0-9]{1,2}(\.[0-9]{1,2})?|100(\.00?)?)%|[+-]?` + amount + `)?$`
	gibibytes = `^[1-9][0-9]{0,4}(Gi|G|Ti|T)$`
	ebs       = "blockDeviceMappings[].ebs"
	template  = "template.spec."
)

// takesNumbers holds the releases in which a size is not known to have to be a string.
var takesNumbers = before("0.37.0")

func stringMap(path string) []Field { return []Field{object(path), str(path + ".*")} }

func kubelet(root Field) []Field {
	p := root.Path + "."
	fields := []Field{
		root, list(p+"clusterDNS", 0), str(p + "clusterDNS[]"), boolean(p + "cpuCFSQuota"),
		integer(p + "evictionMaxPodGracePeriod"),
		count(p + "maxPods"), count(p + "podsPerCore"),
		integer(p+"imageGCHighThresholdPercent").within(0, 100), integer(p+"imageGCLowThresholdPercent").within(0, 100),
	}
	for _, name := range []string{p + "kubeReserved", p + "systemReserved"} {
		fields = append(fields, object(name), field(name+".*", "").during(takesNumbers).like(reserve),
			str(name+".*").like(reserve))
	}
	for _, name := range []string{p + "evictionHard", p + "evictionSoft"} {
		fields = append(fields, object(name), str(name+".*").like(threshold))
	}
	return append(fields, stringMap(p+"evictionSoftGracePeriod")...)
}

func terms(root Field, fields ...Field) []Field {
	all := append(stringMap(root.Path+"[].tags"), root, object(root.Path+"[]"))
	for _, f := range fields {
		f.Path = root.Path + "[]." + f.Path
		all = append(all, f)
	}
	return all
}

func classFields() []Field {
	switches := []string{"enabled", "disabled"}
	families := []string{AL2, AL2023, Bottlerocket, Custom, "Windows2019", "Windows2022", "Windows2025"}
	return slices.Concat(
		terms(list("subnetSelectorTerms", 30).required(), str("id").like(`subnet-[0-9a-z]+`)),
		terms(list("securityGroupSelectorTerms", 30).required(), str("id").like(`sg-[0-9a-z]+`), str("name")),
		terms(list("amiSelectorTerms", 30).required().v1(), str("id").like(`ami-[0-9a-z]+`), str("name"), str("owner"),
			str("alias").v1().like(`^[a-zA-Z0-9]+@.+$`), str("ssmParameter").during(SSMTerms)),
		terms(list("capacityReservationSelectorTerms", 30).during(Reservations), str("id").like(`^cr-[0-9a-z]+$`),
			str("ownerID").like(`^[0-9]{12}$`),
			str("instanceMatchCriteria").from("1.8.0").oneOf("open", "targeted")),
		kubelet(object("kubelet").v1()), stringMap("tags"),
		[]Field{
			list("amiSelectorTerms", 30).beta(), str("amiFamily").v1().oneOf(families...),
			str("amiFamily").beta().required().oneOf(append(families, Ubuntu)...),
			str("role"), str("instanceProfile").from("0.32.2"), str("userData"), str("context"), boolean("detailedMonitoring"),
			str("instanceStorePolicy").from("0.34.0").oneOf("RAID0"), boolean("associatePublicIPAddress").from("0.35.0"),
			count("ipPrefixCount").from("1.8.0"),
			list("blockDeviceMappings", 50), object("blockDeviceMappings[]"), str("blockDeviceMappings[].deviceName"),
			boolean("blockDeviceMappings[].rootVolume"),
			object(ebs), boolean(ebs + ".deleteOnTermination"), boolean(ebs + ".encrypted"), integer(ebs + ".iops"),
			integer(ebs + ".throughput"),
			str(ebs + ".kmsKeyID"), str(ebs + ".snapshotID"),
			field(ebs+".volumeSize", "").during(takesNumbers), str(ebs + ".volumeSize").like(gibibytes),
			str(ebs+".volumeType").oneOf("standard", "io1", "io2", "gp2", "gp3", "sc1", "st1"),
			integer(ebs+".volumeInitializationRate").from("1.5.0").within(100, 300),
			object("metadataOptions"), str("metadataOptions.httpEndpoint").oneOf(switches...),
			str("metadataOptions.httpProtocolIPv6").oneOf(switches...),
			str("metadataOptions.httpTokens").oneOf("required", "optional"),
			integer("metadataOptions.httpPutResponseHopLimit").within(1, 64),
			object("placementGroupSelector").during(PlacementGroups), str("placementGroupSelector.id").like(`^pg-[0-9a-z]+$`),
			str("placementGroupSelector.name"),
			list("networkInterfaces", 150).from("1.11.0"), object("networkInterfaces[]"),
			count("networkInterfaces[].deviceIndex").required(),
			count("networkInterfaces[].networkCardIndex").required(),
			str("networkInterfaces[].interfaceType").required().oneOf("interface", "efa-only"),
			object("cpuOptions").from("1.13.0"), str("cpuOptions.nestedVirtualization").oneOf(switches...),
			object("connectionTracking").from("1.13.0"),
			integer("connectionTracking.tcpEstablishedTimeout").within(60, 432000),
			integer("connectionTracking.udpStreamTimeout").within(60, 180),
			integer("connectionTracking.udpTimeout").within(30, 60),
		})
}

func taints(path string) []Field {
	return []Field{
		list(path, 0), object(path + "[]"), str(path + "[].key").required(), str(path + "[].value"), str(path + "[].timeAdded"),
		str(path+"[].effect").required().oneOf("NoSchedule", "PreferNoSchedule", "NoExecute"),
	}
}

func poolFields() []Field {
	const ref, requirement, budget = template + "nodeClassRef", template + "requirements[]", "disruption.budgets[]"
	operators := []string{In, NotIn, Exists, DoesNotExist, Gt, Lt}
	return slices.Concat(
		stringMap("template.metadata.labels"), stringMap("template.metadata.annotations"), taints(template+"taints"),
		taints(template+"startupTaints"),
		kubelet(object(template+"kubelet").beta()),
		[]Field{
			object("template").required(), object("template.metadata"), object("template.spec").required(),
			object(ref).required(), str(ref + ".name").required(),
			str(ref + ".kind").v1().required(), str(ref + ".group").v1().required().like(`^[^/]*$`), str(ref + ".kind").beta(),
			str(ref + ".apiVersion").beta(),
			list(template+"requirements", 100).required(), object(requirement), str(requirement + ".key").required(),
			list(requirement+".values", 0), str(requirement + ".values[]"),
			str(requirement + ".operator").required().from("1.9.0").oneOf(append(operators, Gte, Lte)...),
			str(requirement + ".operator").required().during(before("1.9.0")).oneOf(operators...),
			integer(requirement+".minValues").from("0.35.0").within(1, 50),
			str(template + "expireAfter").v1().like(duration),
			str(template + "terminationGracePeriod").v1().like(`^([0-9]+(s|m|h))+$`),
			object(template + "resources").beta(), object(template + "resources.requests"),
			field(template+"resources.requests.*", ""),
			object("limits"), field("limits.*", "").like(quantity), integer("weight").within(1, 100),
			integer("replicas").from("1.8.0"), object("disruption"),
			str("disruption.consolidateAfter").v1().required().like(duration),
			str("disruption.consolidateAfter").beta().like(duration),
			str("disruption.expireAfter").beta().like(duration),
			str("disruption.consolidationPolicy").beta().oneOf("WhenEmpty", "WhenUnderutilized"),
			str("disruption.consolidationPolicy").v1().from("1.14.0").oneOf("WhenEmpty", "WhenEmptyOrUnderutilized", "Balanced"),
			str("disruption.consolidationPolicy").v1().during(before("1.14.0")).oneOf("WhenEmpty", "WhenEmptyOrUnderutilized"),
			list("disruption.budgets", 50).from("0.34.0"), object(budget),
			str(budget + ".nodes").like(`^((100|[0-9]{1,2})%|[0-9]+)$`),
			str(budget + ".schedule").like(`^@(hourly|daily|midnight|weekly|monthly|yearly|annually)|(.+\s){4}.+$`),
			str(budget + ".duration").like(`^([0-9]+h([0-9]+m)?|[0-9]+m)(0s)?$`),
			list(budget+".reasons", 50).v1(), str(budget+".reasons[]").oneOf("Underutilized", "Empty", "Drifted"),
		})
}

// Fields returns the fields that a kind has in any release, or nil for a kind that is not described here.
func Fields(kind string) []Field {
	switch kind {
	case "EC2NodeClass":
		return classFields()
	case "NodePool":
		return poolFields()
	default:
		return nil
	}
}

// In reports whether a release has the field in an API version.
func (f Field) In(v Version, api string) bool { return f.Span.Has(v) && (f.API == "" || f.API == api) }

// Name returns the last key of the field's path, and Parent the path before it.
func (f Field) Name() string { return f.Path[strings.LastIndex(f.Path, ".")+1:] }

// Parent returns the path of the object that holds the field.
func (f Field) Parent() string { return f.Path[:max(0, strings.LastIndex(f.Path, "."))] }

// What the CRDs demand differently from release to release.
var (
	// NeedsWholeRef holds the releases that refuse an empty part of a nodeClassRef, and a change of its group or kind.
	NeedsWholeRef = since("1.1.0")
	// FixesRole holds the releases in which a class's role cannot be changed, or swapped for an instance profile.
	FixesRole = before("1.7.0")
)

// MaxVolumeSize is the largest number that each unit of a volume's size may have.
var MaxVolumeSize = map[string]int{"Gi": 59000, "G": 64000, "Ti": 58, "T": 64}

// MovedFields says where a field of v1beta1 went in v1.
var MovedFields = map[string]string{
	template + "kubelet": "spec.kubelet of the EC2NodeClass", "disruption.expireAfter": "spec.template.spec.expireAfter",
	template + "nodeClassRef.apiVersion": "group: karpenter.k8s.aws",
}

var restrictsKubeDomains = before("1.9.0")

// RestrictedLabel reports whether a NodePool may not name a label.
func RestrictedLabel(v Version, key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	under := func(domains ...string) bool {
		return qualified &&
			slices.ContainsFunc(domains, func(d string) bool { return domain == d || strings.HasSuffix(domain, "."+d) })
	}
	switch {
	case key == "kubernetes.io/hostname":
		return true
	case slices.Contains(Labels(v), key):
		return false
	case under("karpenter.sh", "karpenter.k8s.aws"):
		return true
	default:
		return restrictsKubeDomains.Has(v) && under("kubernetes.io", "k8s.io") &&
			!under("node.kubernetes.io", "node-restriction.kubernetes.io", "kops.k8s.io")
	}
}

// RestrictedTag reports whether an EC2NodeClass may not set a tag.
func RestrictedTag(v Version, beta bool, key string) bool {
	own := key == tagNodeClaim || key == TagNodeClass
	return key == "" || key == TagNodePool || strings.HasPrefix(key, "kubernetes.io/cluster") || own && since("0.35.0").Has(v) ||
		beta && key == TagManagedBy || !beta && key == TagClusterName
}
