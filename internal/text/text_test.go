package text

import (
	"slices"
	"testing"
)

func TestOnlyWhatIdentifiesSomeoneIsPrivate(t *testing.T) {
	got := F("%s on %s in %s, for %s", Public("iam:PassRole"), "arn:aws:iam::111122223333:role/team/node", "eu-west-1",
		[]string{"subnet-0123456789abcdef0", "aws:RequestTag/cost"})
	want := []Value{
		{"account", "111122223333"}, {"role", "team"}, {"role", "node"}, {"subnet", "subnet-0123456789abcdef0"}, {"name", "cost"},
	}
	if !slices.Equal(got.Private(), want) {
		t.Errorf("%s has the private values %v", got, got.Private())
	}
}

func TestAValueStaysText(t *testing.T) {
	for want, got := range map[string]Text{
		`prod-1`:           Shell("prod-1"),
		`''`:               Shell(""),
		`'$(id); it'\''s'`: Shell("$(id); it's"),
		`'a\nb'`:           Shell("a\nb"),
		`"say \"no\"\n"`:   Quote("say \"no\"\n"),
		`\x1b[2J\u202e%s`:  F("%s", "\x1b[2J\u202e%s"),
	} {
		if got.String() != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
