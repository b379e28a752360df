package checks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/karp-preflight/karp-preflight/internal/install"
	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/kube"
	"github.com/karp-preflight/karp-preflight/internal/text"
)

var (
	webhookMisdirected = &code{
		"webhook-misdirected",
		"The CRDs will point their conversion webhook at a service or port that the release does not make.",
	}
	webhookBroken   = &code{"webhook-broken", "The installed CRDs' conversion webhook cannot be reached or trusted."}
	webhookLeftover = &code{"admission-webhook-leftover", "An admission webhook of an older release has nothing behind it."}
)

var webhookCheck = &check{
	id:    "crd.webhook",
	title: "The CRDs' webhooks will be answered",
	explanation: "From the late 0.3x patches through 1.0, the main chart's CRDs send conversions to " +
		"kube-system/karpenter:8443, whatever the release is called. " +
		"This predicts the mismatch from the files, and reads the service, its endpoints and the CA bundle in the cluster. " +
		"A list that succeeds proves nothing.",
	offline: true,
	codes:   []*code{webhookMisdirected, webhookBroken, webhookLeftover},
	run:     checkWebhooks,
}

func conversionFails(shows text.Public) karpenter.Loss {
	return karpenter.Loss{
		Impact: karpenter.NoNodes,
		Effect: "Whatever needs a conversion fails, reading and uninstalling included",
		Shows:  shows,
	}
}

func address(w install.Webhook) text.Text { return text.F("%s/%s:%d", w.Namespace, w.Service, w.Port) }

func checkWebhooks(ctx context.Context, c *scope) error {
	if c.Kube == nil && c.Planned == nil {
		return skip(text.F("It needs the Helm values or the cluster; pass -f or --kube."))
	}
	v := c.Release(ctx)
	var installed []*install.CRD
	evidence := stated(install.Origin{}, text.F("the CRDs of %s, and the Service that the release makes", v))
	if c.Kube != nil {
		var err error
		if installed, err = c.Kube.CRDs(ctx); err != nil {
			return err
		}
		c.apart(ctx, func(ctx context.Context, c *scope) error { return checkConversions(ctx, c, installed) }, checkAdmissions)
		evidence = inCluster(text.F("the CRDs, the admission webhooks, and their services"))
	}
	if c.Planned != nil {
		if err := c.predict(ctx, installed); err != nil {
			return err
		}
	}
	if e, ok := errors.AsType[*kube.Error](cmp.Or(c.PoolsUnread, c.ClassesUnread)); ok && e.Conversion() && !c.faulty() {
		c.fail(ctx, finding{
			code:     webhookBroken,
			only:     firm,
			loss:     conversionFails("conversion webhook for"),
			message:  text.F("The cluster cannot list %s, because their conversion webhook fails.", e.Resource),
			evidence: inCluster(text.Named("error", e.Err.Error())),
			fix: text.F("Make sure that the API server can reach the controller's pods on the webhook's port, " +
				"and that the CA bundle is theirs."),
		})
	}
	c.pass(ctx, text.F("No webhook points at something that will not be there."), evidence)
	return nil
}

// mismatch says how the planned controller differs from what a webhook calls.
func mismatch(planned *install.Controller, w install.Webhook) (why text.Text, origin install.Origin, shows text.Public) {
	switch {
	case planned.WebhookPort == 0:
		return text.F("the release serves no webhook"), planned.WebhookOrigin, "no service port"
	case planned.Namespace.Given && planned.Namespace.Text != w.Namespace && w.Namespace != "":
		return text.F("the release is in the namespace %s", planned.Namespace.Text), planned.Namespace.Origin,
			`service "karpenter" not found`
	case planned.Service.Given && planned.Service.Text != w.Service:
		return text.F("the release's Service is named %s", planned.Service.Text), planned.Service.Origin,
			`service "karpenter" not found`
	case planned.WebhookPort != w.Port:
		return text.F("the release's webhook is on port %d", planned.WebhookPort), planned.WebhookOrigin, "no service port"
	}
	return why, origin, shows
}

// conversion is a webhook that CRDs will have, and what gives it to them.
type conversion struct {
	install.Webhook
	by text.Text
	// unsure is set where other CRDs, which the files do not show, may be installed instead.
	unsure bool
}

func (c *scope) conversions(installed []*install.CRD) (all []conversion) {
	fromCRDs := func(crds []*install.CRD, by text.Text) {
		if i := slices.IndexFunc(crds, func(crd *install.CRD) bool {
			return crd.Conversion != nil && crd.Conversion.Service != ""
		}); i >= 0 {
			all = append(all, conversion{*crds[i].Conversion, by, false})
		}
	}
	if !c.replacesCRDs() {
		fromCRDs(installed, text.F("The installed CRDs, which nothing among the files replaces,"))
	}
	// These releases point the CRDs at themselves, in a post-install Job.
	if karpenter.RepointsCRDs.Has(c.Version) && c.Chart != nil {
		return nil
	}
	fromCRDs(c.CRDs, text.F("The CRDs among the files"))
	if c.CRDChart != nil && c.CRDChart.Conversion(c.Version) != nil {
		all = append(all, conversion{*c.CRDChart.Conversion(c.Version), text.F("The CRDs of the karpenter-crd chart"), false})
	}
	if chart := c.Chart; chart != nil && karpenter.Converts.Has(c.Version) &&
		(chart.CRDs == install.ReplaceCRDs || chart.CRDs == install.CreateCRDs && !c.replacesCRDs() && len(installed) == 0) {
		bundled := install.Webhook{
			Service:   karpenter.BundledService,
			Namespace: karpenter.BundledNamespace,
			Port:      karpenter.WebhookPort,
		}
		all = append(all, conversion{
			bundled, text.F("The CRDs that the main chart bundles"), chart.Tool == install.Helm && c.Kube == nil,
		})
	}
	return all
}

func (c *scope) predict(ctx context.Context, installed []*install.CRD) error {
	planned, conversions := c.Planned, c.conversions(installed)
	for _, w := range conversions {
		why, origin, shows := mismatch(planned, w.Webhook)
		if why.Empty() {
			continue
		}
		f := finding{
			code:     webhookMisdirected,
			cause:    []string{w.Namespace, w.Service, fmt.Sprint(w.Port)},
			origin:   cmp.Or(origin, planned.Origin),
			loss:     conversionFails(shows),
			message:  text.F("%s send conversions to %s, and %s.", w.by, address(w.Webhook), why),
			evidence: stated(origin, text.F("what the chart of %s renders", c.Version)),
			fix: text.F("Skip the main chart's CRDs, and install the karpenter-crd chart with these values. " +
				"Or use the namespace kube-system and fullnameOverride: karpenter."),
			snippet: text.F("webhook:\n  enabled: true\n  serviceName: %s\n  serviceNamespace: %s\n  port: %d",
				text.Quote(planned.Service.Text), text.Quote(cmp.Or(planned.Namespace.Text, karpenter.BundledNamespace)),
				planned.WebhookPort),
		}
		if !karpenter.Converts.Has(c.Version) {
			f.fix, f.snippet = installCRDs(c.Version), text.Text{}
		} else if planned.WebhookPort == 0 {
			f.fix = text.F("Turn the webhook on. Or skip the main chart's CRDs, " +
				"and install the karpenter-crd chart with webhook.enabled=false.")
			f.snippet = setValue("webhook.enabled", "true")
		}
		c.failIf(ctx, !w.unsure, f)
	}
	if len(conversions) > 0 && !c.faulty() && (!planned.Namespace.Given || !planned.Service.Given) {
		return skip(text.F("It turns on the release's name and namespace; pass --release and --namespace."))
	}
	return nil
}

// unreachable says why the API server cannot call a webhook now.
func (c *scope) unreachable(ctx context.Context, w install.Webhook) (why text.Text, shows text.Public, err error) {
	service, err := c.Kube.Service(ctx, w.Namespace, w.Service)
	switch {
	case err != nil:
	case !service.Exists:
		why, shows = text.F("there is no such Service"), "not found"
	case !slices.Contains(service.Ports, w.Port):
		why, shows = text.F("that Service has no port %d", w.Port), "no service port"
	case !service.Ready:
		why, shows = text.F("that Service has no ready endpoints"), "no endpoints available for service"
	case !w.HasCABundle:
		why = text.F("there is no caBundle by which to trust it")
		shows = "certificate signed by unknown authority"
	}
	return why, shows, err
}

func checkConversions(ctx context.Context, c *scope, installed []*install.CRD) error {
	for _, crd := range installed {
		w := crd.Conversion
		if w == nil || w.Service == "" {
			continue
		}
		// CRDs that went in ahead of the controller point at a Service that is yet to come.
		if c.Running == nil && c.Planned != nil {
			if why, _, _ := mismatch(c.Planned, *w); why.Empty() {
				continue
			}
		}
		why, shows, err := c.unreachable(ctx, *w)
		if err != nil {
			return err
		} else if why.Empty() {
			continue
		}
		_, names := crdNames(slices.DeleteFunc(slices.Clone(installed), func(o *install.CRD) bool {
			return o.Conversion == nil || *o.Conversion != *w
		}))
		c.fail(ctx, finding{
			code:      webhookBroken,
			cause:     []string{w.Namespace, w.Service, fmt.Sprint(w.Port)},
			only:      firm,
			loss:      conversionFails(shows),
			resources: []string{w.Namespace + "/" + w.Service},
			message:   text.F("%s send conversions to %s, and %s.", names, address(*w), why),
			evidence:  inCluster(text.F("the CRDs, the Service and its EndpointSlices")),
			fix: text.F("Run the controller with its webhook on, and point the CRDs at its Service through the " +
				"karpenter-crd chart's webhook values. The controller fills in the caBundle."),
		})
	}
	return nil
}

func checkAdmissions(ctx context.Context, c *scope) error {
	admissions, err := c.Kube.Admissions(ctx)
	for _, a := range admissions {
		if a.Ignored || a.Service == "" {
			continue
		}
		why, _, err := c.unreachable(ctx, a.Webhook)
		dead := !why.Empty()
		if err != nil {
			return err
		} else if !dead && karpenter.V1.Has(c.Version) && (c.Chart == nil || c.Chart.Tool == install.Argo) && !c.Named.IsZero() {
			why = text.F("Karpenter %s no longer answers it", c.Version)
		} else if !dead {
			continue
		}
		// Helm removes its own on an upgrade, so one that still works is only likely to be left behind.
		c.failIf(ctx, dead, finding{
			code:      webhookLeftover,
			cause:     []string{a.Name},
			only:      firm,
			resources: []string{a.Name},
			evidence:  inCluster(text.F("its configuration, with the failure policy Fail")),
			message:   text.F("The admission webhook %s calls %s, and %s.", a.Name, address(a.Webhook), why),
			loss: karpenter.Loss{
				Impact: karpenter.NoNodes,
				Effect: "No object that it covers can be created or changed",
				Shows:  "failed calling webhook",
			},
			fix:     text.F("Delete it."),
			snippet: text.F("kubectl delete %s %s", a.Resource, text.Shell(a.Name)),
		})
	}
	return err
}
