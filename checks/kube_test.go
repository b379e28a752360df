package checks_test

import (
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	eks "github.com/aws/aws-sdk-go-v2/service/eks/types"
)

func TestKubeViaEKSOnlyReadsAndSignsForThisCluster(t *testing.T) {
	f, api := healthy(), healthy()
	api.connect()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer k8s-aws-v1."))
		_, rawQuery, _ := strings.Cut(string(token), "?")
		query, _ := url.ParseQuery(rawQuery)
		signed := query.Get("Action") == "GetCallerIdentity" && query.Get("X-Amz-SignedHeaders") == "host;x-k8s-aws-id"
		if !signed || r.Method != http.MethodGet || strings.Contains(r.URL.Path, "secrets") {
			t.Errorf("%s %s with the token %s", r.Method, r.URL, token)
		}
		api.serveCluster(w, r)
	}))
	defer server.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	f.World.Cluster.Endpoint, f.KubeViaEKS = &server.URL, true
	f.World.Cluster.CertificateAuthority = &eks.Certificate{Data: aws.String(base64.StdEncoding.EncodeToString(authority))}
	f.value("nodeSelector: {@-pool: @-system}")
	if got := outline(f.run(t)); got != "controller.placement fail no-node-for-controller crash" {
		t.Errorf("got %s", got)
	}
}
