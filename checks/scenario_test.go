package checks_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/karp-preflight/karp-preflight/checks"
	"github.com/karp-preflight/karp-preflight/report"
)

var update = flag.Bool("update", false, "rewrite the expected reports under testdata")

// scenario spoils the healthy fixture. want lists all that is then not a pass or a plain
// skip, as "check status code [layer] [impact]" with "; " between, so a surplus finding fails too.
type scenario struct {
	name   string
	change func(*fixture)
	want   string
}

func (s scenario) fixture() *fixture {
	f := healthy()
	s.change(f)
	return f
}

func groups() map[string][]scenario {
	return map[string][]scenario{"core": coreScenarios, "iam": iamScenarios, "install": installScenarios, "nodes": nodeScenarios}
}

func allScenarios() []scenario {
	return slices.Concat(coreScenarios, iamScenarios, installScenarios, nodeScenarios)
}

var baselines sync.Map

// baseline runs a scenario once for all the tests that need its report.
func baseline(t *testing.T, s scenario) *report.Report {
	if r, ok := baselines.Load(s.name); ok {
		return r.(*report.Report)
	}
	r := s.fixture().run(t)
	baselines.Store(s.name, r)
	return r
}

func outline(r *report.Report) string {
	var lines []string
	for _, c := range r.Checks {
		if c.Status == report.Skip && len(c.BlockedBy) > 0 {
			lines = append(lines, c.ID+" blocked")
		}
		for _, f := range c.Findings {
			var impact report.Impact
			if f.Status == report.Fail {
				impact = f.Impact
			}
			if code := strings.TrimPrefix(f.Code, "not-verified"); f.Status != report.Pass {
				lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(c.ID, f.Status, code, f.DeniedBy, impact)), " "))
			}
		}
	}
	return strings.Join(slices.Compact(lines), "; ")
}

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("..", "testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	wantLines := strings.Split(string(want), "\n")
	for i, line := range append(strings.Split(got, "\n"), "(the end)") {
		if expected := append(wantLines, "(the end)")[min(i, len(wantLines))]; line != expected {
			t.Fatalf("%s:%d differs; if that is meant, run make golden\n got: %s\nwant: %s", name, i+1, line, expected)
		}
	}
}

func written(t *testing.T, d report.Document, format report.Format) string {
	t.Helper()
	var out strings.Builder
	if err := report.Write(&out, d, report.Options{Format: format, Verbose: true}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// wording writes out what a user reads of each fault.
func wording(r *report.Report) string {
	var b strings.Builder
	for _, c := range r.Checks {
		for _, f := range c.Findings {
			if f.Status == report.Pass || f.Code == "not-verified" && strings.Contains(b.String(), f.Message) {
				continue
			}
			fmt.Fprintf(&b, "%s: %s\n", c.ID, f.Message)
			if f.Source != nil {
				fmt.Fprintf(&b, "  at %s:%d\n", f.Source.File, f.Source.Line)
			}
			if f.Fix != nil {
				fmt.Fprintf(&b, "  fix: %s\n",
					strings.TrimSpace(f.Fix.Summary+" "+strings.Join(strings.Fields(f.Fix.Snippet), " ")))
			}
		}
	}
	return b.String()
}

func TestScenarios(t *testing.T) {
	for group, scenarios := range groups() {
		var words strings.Builder
		for _, s := range scenarios {
			t.Run(s.name, func(t *testing.T) {
				r := baseline(t, s)
				if got := outline(r); got != s.want {
					t.Errorf("\n got: %s\nwant: %s", got, s.want)
				}
				if said := wording(r); said != "" {
					fmt.Fprintf(&words, "== %s\n%s\n", s.name, said)
				}
			})
		}
		if flag.Lookup("test.run").Value.String() == "" {
			golden(t, "findings/"+group+".txt", words.String())
		}
	}
}

func TestWholeReports(t *testing.T) {
	for _, s := range allScenarios() {
		if slices.Contains([]string{"healthy", "two flags", "openshift chain"}, s.name) {
			golden(t, "reports/"+strings.ReplaceAll(s.name, " ", "-")+".json", written(t, baseline(t, s), report.JSON))
		}
	}
}

func TestEveryReportKeepsTheContract(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("../docs/report.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range allScenarios() {
		r := baseline(t, s)
		instance, _ := jsonschema.UnmarshalJSON(strings.NewReader(written(t, r, report.JSON)))
		if err := schema.Validate(instance); err != nil {
			t.Errorf("%s: %v", s.name, err)
		}
		if text := written(t, r, report.JSON); strings.Contains(text, "%!") || strings.Contains(text, cluster+"-secret") {
			t.Errorf("%s has a bad format or user data", s.name)
		}
		for _, c := range r.Checks {
			for _, f := range c.Findings {
				if f.Status == report.Fail && (f.Impact == "" || f.Symptom == "" || f.Fix == nil || f.Evidence == nil) ||
					f.Status == report.Pass && f.Evidence == nil {
					t.Errorf("%s: %s %s lacks its impact, symptom, fix or evidence", s.name, c.ID, f.Code)
				}
			}
		}
	}
}

func TestEveryCheckAndCodeHasAScenario(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range allScenarios() {
		for _, c := range baseline(t, s).Checks {
			seen[c.ID+" "+string(c.Status)] = true
			for _, f := range c.Findings {
				seen[c.ID+" "+f.Code], seen[f.Code] = true, true
			}
		}
	}
	for _, info := range checks.Catalog() {
		statuses := []string{"pass", "fail", "unknown"}
		if info.ID == "openshift.csr" {
			// Nothing can show that an approver is there, or that it is not.
			statuses = []string{"unknown", "waived"}
		}
		for _, status := range statuses {
			if !seen[info.ID+" "+status] {
				t.Errorf("no scenario makes %s %s", info.ID, status)
			}
			delete(seen, info.ID+" "+status)
		}
		for _, code := range info.Codes {
			delete(seen, info.ID+" "+code.Code)
			if !seen[code.Code] {
				t.Errorf("no scenario gives %s", code.Code)
			}
		}
	}
	for key := range seen {
		if _, code, ok := strings.Cut(key, " "); ok &&
			!slices.Contains([]string{"verified", "not-verified", "skip", "warn", "waived"}, code) {
			t.Errorf("the catalogue does not list %s", key)
		}
	}
}

var identifying = regexp.MustCompile(`(?i)` + marker + `|\d{12}|\b[a-z]+-0[0-9a-f]{16}\b`)

func TestRedactionHidesEveryNameAndKeepsTheVerdict(t *testing.T) {
	for _, s := range allScenarios() {
		saved, err := report.Read(bytes.NewBufferString(written(t, baseline(t, s), report.JSON)))
		if err != nil {
			t.Fatal(err)
		}
		redacted := report.Redact(saved)
		if got := outline(redacted.(*report.Report)); got != outline(baseline(t, s)) {
			t.Errorf("%s became %s", s.name, got)
		}
		for _, format := range report.Formats() {
			text := regexp.MustCompile(`"[0-9a-f]{16}"`).ReplaceAllString(written(t, redacted, format), "")
			if at := identifying.FindStringIndex(text); at != nil {
				t.Errorf("%s, as %s, still has …%s…", s.name, format, text[max(0, at[0]-60):at[1]])
				break
			}
		}
	}
}
