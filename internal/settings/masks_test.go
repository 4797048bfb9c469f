package settings

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestNoSlipLeavesAMaskOut(t *testing.T) {
	stream := func(options string) string { return `{"streams": {"a": ` + options + `}}` }
	for given, want := range map[string]string{
		stream(`{"columns": {"email": {"maks": "hash"}}}`):                      `did you mean "mask"`,
		stream(`{"columns": {"email": {"mask": "hash", "secret": "hunter2"}}}`): `unknown key "streams.a.columns.email.secret"`,
		stream(`{"columns": {"email": {"mask": "md5"}}}`):                       "must be one of hash, blank, year, last4, none",
		stream(`{"columns": {"email": {"mask": ""}}}`):                          "must be one of hash",
		stream(`{"columns": {"email": {"mask": null}}}`):                        "must be one of hash",
		stream(`{"columns": {"email": null}}`):                                  "must be a JSON object",
		stream(`{"columns": {"email": "hash"}}`):                                "must be a JSON object",
		stream(`{"columns": ["email"]}`):                                        "must be a JSON object",
		stream(`{"colums": {"email": {"mask": "hash"}}}`):                       "write masks as",
		stream(`{"email": {"mask": "hash"}}`):                                   "write masks as",
		stream(`{"columns.email.mask": "hash"}`):                                "write masks as",
		stream(`{"columns": {"email": {"mask": "hash"}}, "wher": "id = 1"}`):    `did you mean "where"`,
		`{"columns": {"email": {"mask": "hash"}}}`:                              "write masks as",
		`{"stream": {"a": {"columns": {"email": {"mask": "hash"}}}}}`:           `did you mean "streams"`,
		`{"streams.a.columns.email.mask": "hash"}`:                              "write masks as",
		`{"mask_secrte": "hunter2"}`:                                            `did you mean "mask_secret"`,
		`{"stream_maps": {"users": {"email": "md5(email)"}}}`:                   "use `columns` to hash",
	} {
		values := Values{}
		must(t, values.AddJSON([]byte(given)))
		err := values.Decode(new(struct{}))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no secret", given, err, want)
		}
	}
}

func TestColumnsThatMeltanoSplitAtDotsAreJoined(t *testing.T) {
	values := Values{}
	must(t, values.AddJSON([]byte(`{"streams": {"a": {"b-t": {"columns": {"e": {"mail": {"mask": " HASH"}}, "domain": {}}}}}}`)))
	var got struct{ Streams json.RawMessage }
	must(t, values.Decode(&got))
	if want := `{"a.b-t":{"columns":{"domain":{},"e.mail":{"mask":"hash"}}}}`; string(got.Streams) != want {
		t.Errorf("got %s, want %s", got.Streams, want)
	}
}
