package install

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/yamldoc"
)

// render works out what the chart of a release would make of the values.
// running supplies the release's name and namespace where nothing else does.
func (r *Release) render(v karpenter.Version, in Inputs, running *Controller) *Controller {
	values := r.Values
	running = cmp.Or(running, &Controller{})
	release := cmp.Or(filledFlag("--release", in.Release), r.Name)
	if instance := running.Labels["app.kubernetes.io/instance"]; !release.Given && instance != "" {
		release = Value{Text: instance, Given: true, Origin: running.Origin}
	}
	c := &Controller{
		Origin:     r.Origin,
		Version:    r.Version,
		Namespace:  cmp.Or(filledFlag("--namespace", in.Namespace), r.Namespace, running.Namespace),
		Service:    cmp.Or(filled(values.Get("fullnameOverride")), release),
		Env:        map[string]Value{},
		Meant:      map[string]Value{},
		EnvFrom:    len(values.At("controller.envFrom").Items()) > 0,
		Pod:        r.pod(v, cmp.Or(release.Text, mainChart)),
		OwnAccount: r.CreatesAccount(),
	}
	c.Service.Text = karpenter.FullName(cmp.Or(release.Text, mainChart), values.Get("nameOverride").String(),
		values.Get("fullnameOverride").String())
	c.ServiceAccount = filled(values.At("serviceAccount.name"))
	if c.OwnAccount {
		c.ServiceAccount = cmp.Or(c.ServiceAccount, c.Service)
		c.Role = filled(values.Get("serviceAccount", "annotations", RoleAnnotation))
		c.Audience = filled(values.Get("serviceAccount", "annotations", audienceAnnotation))
	} else if !c.ServiceAccount.Given {
		c.ServiceAccount = Value{Text: "default", Given: true, Origin: OriginOf(values.At("serviceAccount.create"))}
	}
	r.renderSettings(c, v)
	c.addEnv(values.At("controller.env"))
	c.WebhookPort, c.WebhookOrigin = r.WebhookPort(v)
	return c
}

// CreatesAccount reports whether the chart makes the service account.
func (r *Release) CreatesAccount() bool {
	return r.Values.At("serviceAccount.create").String() != "false"
}

// filled returns a value that a template's "with" would take: not empty, false or zero.
func filled(n yamldoc.Node) Value {
	if s := n.String(); s == "" || n.Kind() != yamldoc.String && (s == "false" || s == "0") {
		return Value{}
	}
	return valueOf(n)
}

func (r *Release) renderSettings(c *Controller, v karpenter.Version) {
	for _, s := range karpenter.AllSettings {
		if !s.Span.Has(v) {
			continue
		}
		value := filled(r.Values.At(s.Key))
		for _, keys := range []map[string]string{karpenter.Misplaced, karpenter.Renamed} {
			for _, old := range slices.Sorted(maps.Keys(keys)) {
				given := filled(r.Values.At(old))
				if _, renamed := karpenter.Renamed[old]; keys[old] == s.Key && renamed && karpenter.ReadsOldSettings.Has(v) {
					value = cmp.Or(given, value)
				} else if keys[old] == s.Key && given.Given {
					c.Meant[s.Env] = given
				}
			}
		}
		if value.Given {
			c.Env[s.Env] = value
		}
	}
	var gates []string
	origin := r.Origin
	for _, gate := range slices.Sorted(maps.Keys(karpenter.Gates)) {
		n := r.Values.Get("settings", "featureGates", gate)
		if karpenter.Gates[gate].Has(v) && (n.Exists() || gate == "staticCapacity" && karpenter.LacksStaticGate.Has(v)) {
			gates = append(gates, strings.ToUpper(gate[:1])+gate[1:]+"="+n.String())
			if n.Exists() && n.Kind() != yamldoc.Boolean {
				origin = OriginOf(n)
			}
		}
	}
	c.Env[karpenter.EnvGates] = Value{Text: strings.Join(gates, ","), Given: true, Origin: origin}
}

// WebhookPort returns the port of either chart's webhook, or zero if it is off, and what decided that.
func (r *Release) WebhookPort(v karpenter.Version) (int, Origin) {
	enabled, port := r.Values.At("webhook.enabled"), r.Values.At("webhook.port")
	origin := cmp.Or(OriginOf(port), OriginOf(enabled), r.Origin)
	if !karpenter.HasWebhook.Has(v) || !filled(enabled).Given && (enabled.Exists() || !karpenter.WebhookOnByDefault.Has(v)) {
		return 0, cmp.Or(OriginOf(enabled), r.Origin)
	}
	return cmp.Or(port.Int(), karpenter.WebhookPort), origin
}

// Conversion returns the webhook that the karpenter-crd chart writes into its CRDs, or nil for none.
func (r *Release) Conversion(v karpenter.Version) *Webhook {
	port, _ := r.WebhookPort(v)
	if port == 0 || !karpenter.Converts.Has(v) {
		return nil
	}
	namespace := r.Namespace.Text
	if karpenter.RepointsCRDs.Has(v) {
		namespace = karpenter.BundledNamespace
	}
	return &Webhook{
		Service:   cmp.Or(r.Values.At("webhook.serviceName").String(), karpenter.BundledService),
		Namespace: cmp.Or(r.Values.At("webhook.serviceNamespace").String(), namespace),
		Port:      port,
	}
}
