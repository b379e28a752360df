package karpenter

import (
	"maps"
	"slices"
	"strings"
)

// Setting is one of the controller's environment variables, and the Helm value behind it.
type Setting struct {
	Env, Key string
	Span     Span
	Rule     Rule
	// Choices lists what a Choice may be.
	Choices []string
}

// Rule is what the controller demands of a setting at start-up.
type Rule int

// The rules.
const (
	Unchecked Rule = iota
	Switch         // an unparsable one falls back on its default
	Fraction
	Count
	Choice
	Base64      // not checked, and handed to nodes as it is
	Minute      // a duration of at least 1m
	QuarterHour // a duration of at least 15m
)

// The variables that other packages name.
const (
	EnvCluster      = "CLUSTER_NAME"
	EnvEndpoint     = "CLUSTER_ENDPOINT"
	EnvQueue        = "INTERRUPTION_QUEUE"
	EnvIsolated     = "ISOLATED_VPC"
	EnvControlPlane = "EKS_CONTROL_PLANE"
	EnvZonalShift   = "ENABLE_ZONAL_SHIFT"
	EnvNoDryRun     = "DISABLE_DRY_RUN"
	EnvAssumeRole   = "ASSUME_ROLE_ARN"
	EnvMinValues    = "MIN_VALUES_POLICY"
	EnvGates        = "FEATURE_GATES"
	EnvRegion       = "AWS_REGION"
)

// AllSettings lists the settings of every release.
var AllSettings = []Setting{
	{Env: EnvCluster, Key: "settings.clusterName"},
	{Env: EnvEndpoint, Key: "settings.clusterEndpoint"},
	{Env: "CLUSTER_CA_BUNDLE", Key: "settings.clusterCABundle", Rule: Base64},
	{Env: EnvQueue, Key: "settings.interruptionQueue"},
	{Env: EnvIsolated, Key: "settings.isolatedVPC", Rule: Switch},
	{Env: "VM_MEMORY_OVERHEAD_PERCENT", Key: "settings.vmMemoryOverheadPercent", Rule: Fraction},
	{Env: "RESERVED_ENIS", Key: "settings.reservedENIs", Rule: Count},
	{Env: "BATCH_MAX_DURATION", Key: "settings.batchMaxDuration"},
	{Env: "BATCH_IDLE_DURATION", Key: "settings.batchIdleDuration"},
	{Env: "LOG_LEVEL", Key: "logLevel", Rule: Choice, Choices: []string{"debug", "info", "error"}},
	{Env: EnvAssumeRole, Key: "settings.assumeRoleARN", Span: before("1.0.0")},
	{Env: "ASSUME_ROLE_DURATION", Key: "settings.assumeRoleDuration", Span: before("1.0.0"), Rule: QuarterHour},
	{Env: EnvControlPlane, Key: "settings.eksControlPlane", Span: since("1.1.0"), Rule: Switch},
	{
		Env:     "PREFERENCE_POLICY",
		Key:     "settings.preferencePolicy",
		Span:    since("1.4.0"),
		Rule:    Choice,
		Choices: []string{"Respect", "Ignore"},
	},
	{
		Env:     EnvMinValues,
		Key:     "settings.minValuesPolicy",
		Span:    since("1.6.0"),
		Rule:    Choice,
		Choices: []string{"Strict", "BestEffort"},
	},
	{Env: EnvNoDryRun, Key: "settings.disableDryRun", Span: since("1.6.2"), Rule: Switch},
	{Env: "IGNORE_DRA_REQUESTS", Key: "settings.ignoreDRARequests", Span: since("1.8.0"), Rule: Switch},
	{
		Env:  "DISABLE_CLUSTER_STATE_OBSERVABILITY",
		Key:  "settings.disableClusterStateObservability",
		Span: since("1.8.0"),
		Rule: Switch,
	},
	{Env: EnvZonalShift, Key: "settings.enableZonalShift", Span: since("1.12.0"), Rule: Switch},
	{Env: "AMI_REFRESH_INTERVAL", Key: "settings.amiRefreshInterval", Span: since("1.13.0"), Rule: Minute},
	{Env: "SUBNET_REFRESH_INTERVAL", Key: "settings.subnetRefreshInterval", Span: since("1.13.0"), Rule: Minute},
}

// Gates maps the keys of settings.featureGates to the releases whose chart reads them.
var Gates = map[string]Span{
	"drift": before("1.0.0"), "spotToSpotConsolidation": since("0.34.0"), "nodeRepair": since("1.1.0"),
	"reservedCapacity": Reservations,
	"nodeOverlay":      since("1.7.0"), "staticCapacity": since("1.8.0"), "capacityBuffer": since("1.14.0"),
}

// What the charts do differently from release to release.
var (
	ReadsOldSettings   = before("0.33.0")
	ReservesByDefault  = since("1.6.0")
	RenderNeedsCluster = since("1.5.0")
	LacksStaticGate    = between("1.8.0", "1.8.1")
	DNSPolicy          = Varies[string]{{before("0.34.0"), "Default"}, {Always, "ClusterFirst"}}
	SpreadsOverZones   = V1
	ChartHasVPrefix    = before("0.35.0")
	HasWebhook         = before("1.1.0")
	Converts           = backportedUntil("1.1.0", "0.33.6", "0.34.7", "0.35.6", "0.36.3", "0.37.1")
	WebhookOnByDefault = before("0.33.0").or(backportedUntil("1.1.0", "0.33.8", "0.34.9", "0.35.8", "0.36.5", "0.37.3"))
	RepointsCRDs       = only("0.33.6", "0.34.7", "0.35.6", "0.36.3", "0.37.1", "1.0.0") // by a post-install Job
	RefusesOldKubelet  = between("1.1.0", "1.6.0")
	DefaultsToOwnSpace = before("0.33.0") // the guide installs into the namespace karpenter
)

// lastingKeys are read by every release's chart, or by Helm and an umbrella chart.
var lastingKeys = strings.Fields(`additionalAnnotations additionalClusterRoleRules additionalLabels affinity controller.env
		controller.envFrom controller.extraVolumeMounts controller.healthProbe.port controller.image.digest controller.image.repository
		controller.image.tag controller.metrics.port controller.resources controller.sidecarContainer controller.sidecarVolumeMounts dnsConfig
		dnsPolicy extraVolumes fullnameOverride hostNetwork imagePullPolicy imagePullSecrets nameOverride nodeSelector podAnnotations
		podDisruptionBudget.maxUnavailable podDisruptionBudget.name podLabels priorityClassName replicas revisionHistoryLimit
		serviceAccount.annotations serviceAccount.create serviceAccount.name serviceMonitor.additionalLabels serviceMonitor.enabled
		serviceMonitor.endpointConfig strategy terminationGracePeriodSeconds tolerations topologySpreadConstraints global enabled`)

// The webhook's address in the CRDs that the main chart bundles, whatever its values say.
const (
	BundledService   = "karpenter"
	BundledNamespace = "kube-system"
	WebhookPort      = 8443
)

var chartKeys = map[string]Span{
	"controller.errorOutputPaths": ReadsOldSettings, "controller.outputPaths": ReadsOldSettings,
	"controller.logLevel": ReadsOldSettings,
	"logEncoding":         ReadsOldSettings, "webhook.logLevel": ReadsOldSettings, "logConfig": before("1.0.0"),
	"settings.aws.defaultInstanceProfile": ReadsOldSettings, "settings.aws.tags": ReadsOldSettings,
	"settings.aws.enablePodENI": ReadsOldSettings, "settings.aws.enableENILimitedPodDensity": ReadsOldSettings,
	"webhook.enabled": HasWebhook, "webhook.port": HasWebhook, "webhook.metrics.port": HasWebhook,
	"postInstallHook":    RepointsCRDs,
	"podSecurityContext": since("0.34.0"), "logOutputPaths": V1, "logErrorOutputPaths": V1, "service.annotations": since("1.1.0"),
	"controller.containerName": since("1.1.1"), "schedulerName": since("1.1.1"), "initContainers": since("1.4.0"),
	"controller.securityContext": since("1.5.0"), "serviceMonitor.metricRelabelings": since("1.5.0"),
	"serviceMonitor.relabelings": since("1.5.0"),
	"serviceMonitor.sampleLimit": since("1.9.0"),
}

// Renamed maps the keys of 0.32 and before to their successors.
var Renamed = map[string]string{
	"settings.aws.clusterName": "settings.clusterName", "settings.aws.clusterEndpoint": "settings.clusterEndpoint",
	"settings.aws.clusterCABundle": "settings.clusterCABundle", "settings.aws.isolatedVPC": "settings.isolatedVPC",
	"settings.aws.vmMemoryOverheadPercent": "settings.vmMemoryOverheadPercent",
	"settings.aws.reservedENIs":            "settings.reservedENIs",
	"settings.aws.assumeRoleARN":           "settings.assumeRoleARN",
	"settings.aws.assumeRoleDuration":      "settings.assumeRoleDuration",
	"settings.aws.interruptionQueueName":   "settings.interruptionQueue",
	"settings.featureGates.driftEnabled":   "settings.featureGates.drift",
}

// Misplaced maps keys that no supported chart reads, but that older ones and guides did, to what was meant.
var Misplaced = map[string]string{
	"clusterName": "settings.clusterName", "clusterEndpoint": "settings.clusterEndpoint",
	"interruptionQueue":      "settings.interruptionQueue",
	"controller.clusterName": "settings.clusterName", "controller.clusterEndpoint": "settings.clusterEndpoint",
	"settings.interruptionQueueName": "settings.interruptionQueue",
	"settings.aws.interruptionQueue": "settings.interruptionQueue",
	"resources":                      "controller.resources", "replicaCount": "replicas", "controller.logLevel": "logLevel",
	"settings.logLevel": "logLevel",
}

// Moved says where the effect of a retired key can still be had, if not under another key.
var Moved = map[string]string{
	"settings.aws.defaultInstanceProfile": "set spec.instanceProfile or spec.role in each EC2NodeClass",
	"settings.aws.tags":                   "set spec.tags in each EC2NodeClass",
	"settings.assumeRoleARN":              "give the pod that role itself, through IRSA or Pod Identity",
	"settings.aws.assumeRoleARN":          "give the pod that role itself, through IRSA or Pod Identity",
	"logConfig":                           "use logLevel, logOutputPaths and logErrorOutputPaths",
}

// Harmless maps retired keys to the value that asks for what later releases do anyway. "*" is any value.
var Harmless = map[string]string{
	"settings.featureGates.drift": "true", "settings.featureGates.driftEnabled": "true", "settings.assumeRoleDuration": "*",
	"settings.aws.assumeRoleDuration": "*", "settings.aws.enablePodENI": "*", "settings.aws.enableENILimitedPodDensity": "true",
	"webhook.enabled": "*", "webhook.port": "*", "webhook.metrics.port": "*", "webhook.logLevel": "*", "postInstallHook": "*",
	"logEncoding": "json",
}

// ChartKeys returns every key that some release's chart reads, with those releases. What lies below a key is free.
func ChartKeys() map[string]Span {
	keys := maps.Clone(chartKeys)
	for _, key := range lastingKeys {
		keys[key] = Always
	}
	for _, s := range AllSettings {
		keys[s.Key] = s.Span
	}
	for gate, span := range Gates {
		keys["settings.featureGates."+gate] = span
	}
	for old := range Renamed {
		keys[old] = ReadsOldSettings
	}
	return keys
}

// SettingOf returns the setting behind a variable.
func SettingOf(env string) Setting {
	return AllSettings[slices.IndexFunc(AllSettings, func(s Setting) bool { return s.Env == env })]
}

// FullName returns the name that the chart gives its Deployment, Service and service account.
func FullName(release, nameOverride, fullnameOverride string) string {
	name := fullnameOverride
	if nameOverride == "" {
		nameOverride = "karpenter"
	}
	if name == "" {
		name = release
		if !strings.Contains(release, nameOverride) {
			name += "-" + nameOverride
		}
	}
	return strings.TrimSuffix(name[:min(len(name), 63)], "-")
}
