//go:build integration

package integration

import (
	"image/color"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func chromium(t *testing.T, args ...string) string {
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=" + t.TempDir(),
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	return string(must(exec.Command("chromium", append(flags, args...)...).Output()))
}

func TestThePageInABrowser(t *testing.T) {
	saved := strings.ReplaceAll(string(must(os.ReadFile("../testdata/report-v1.json"))), "No subnet matches",
		"<img src=x onerror=document.title=1><script>document.title=1</script>")
	page := "file://" +
		write(t, "report.html",
			string(must(exec.Command(filepath.Join(bin, "karp-preflight"), "render", "-o", "html",
				write(t, "report.json", saved)).Output())))
	dom := chromium(t, "--dump-dom", page)
	if !strings.Contains(dom, "<title>karp-preflight: fail</title>") || strings.Contains(dom, "<img") ||
		strings.Contains(dom, "<script") || !strings.Contains(dom, "&lt;img src=x") {
		t.Error("text from the report became markup")
	}
	if first := strings.Index(dom, `<article class="fail">`); first < 0 || first > strings.Index(dom, "<h2>Passed") ||
		strings.Contains(dom, "<details open") {
		t.Error("the faults do not come first, or the evidence is not folded")
	}
	for scheme, dark := range map[string]bool{"0": true, "1": false} {
		shot := filepath.Join(t.TempDir(), "page.png")
		chromium(t, "--blink-settings=preferredColorScheme="+scheme, "--screenshot="+shot, page)
		if grey := color.GrayModel.Convert(must(png.Decode(must(os.Open(shot)))).At(2, 2)).(color.Gray).Y; (grey < 128) != dark {
			t.Errorf("with dark=%t the page's background has the grey level %d", dark, grey)
		}
	}
}
