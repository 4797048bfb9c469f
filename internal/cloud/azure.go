package cloud

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"tap-mysql/internal/store"
)

// azure has a key, a shared access signature or an identity.
type azure struct {
	account, address string
	key              []byte
	signature        url.Values
	identity         azcore.TokenCredential
}

func openAzure(root store.Root) (_ provider, err error) {
	parts := map[string]string{}
	for part := range strings.SplitSeq(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), ";") {
		name, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		parts[name] = value
	}
	a := &azure{account: cmp.Or(parts["AccountName"], os.Getenv("AZURE_STORAGE_ACCOUNT"), os.Getenv("AZURE_STORAGE_ACCOUNT_NAME"))}
	if a.account == "" && parts["BlobEndpoint"] == "" {
		return nil, errors.New("no account is named; set AZURE_STORAGE_ACCOUNT, or AZURE_STORAGE_CONNECTION_STRING")
	}
	usual := cmp.Or(parts["DefaultEndpointsProtocol"], "https") + "://" + a.account + ".blob." + cmp.Or(parts["EndpointSuffix"], "core.windows.net")
	if a.address, err = parseEndpoint("the account's endpoint", cmp.Or(parts["BlobEndpoint"], usual)); err != nil {
		return nil, err
	}
	a.address += "/" + root.Bucket
	key := cmp.Or(parts["AccountKey"], os.Getenv("AZURE_STORAGE_KEY"), os.Getenv("AZURE_STORAGE_ACCOUNT_KEY"))
	switch signature := cmp.Or(parts["SharedAccessSignature"], os.Getenv("AZURE_STORAGE_SAS_TOKEN")); {
	case key != "":
		if a.key, err = base64.StdEncoding.DecodeString(key); err != nil {
			return nil, errors.New("the account's key is not base64; copy it again")
		}
	case signature != "":
		if a.signature, err = url.ParseQuery(strings.TrimPrefix(signature, "?")); err != nil {
			return nil, errors.New("the shared access signature is not a URL's query; copy it again")
		}
	default:
		if a.identity, err = azidentity.NewDefaultAzureCredential(nil); err != nil {
			return nil, &loginError{err}
		}
	}
	return a, nil
}

func (a *azure) send(ctx context.Context, c call) (*http.Response, error) {
	address, query := a.address, url.Values{}
	if c.action != listObjects {
		address += "/" + escapeKey(c.key)
	} else if query = (url.Values{"restype": {"container"}, "comp": {"list"}}); c.key != "" {
		query.Set("prefix", c.key)
	}
	if c.marker != "" {
		query.Set("marker", c.marker)
	}
	maps.Copy(query, a.signature)
	request, err := c.request(ctx, address, query)
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Ms-Version", "2021-08-06")
	request.Header.Set("X-Ms-Date", time.Now().UTC().Format(http.TimeFormat))
	if c.body != nil {
		digest, err := c.digest(md5.New())
		if err != nil {
			return nil, err
		}
		request.Header.Set("X-Ms-Blob-Type", "BlockBlob")
		request.Header.Set("Content-Md5", base64.StdEncoding.EncodeToString(digest))
	}
	if a.identity != nil {
		token, err := a.identity.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://storage.azure.com/.default"}})
		if err != nil {
			return nil, &loginError{err}
		}
		request.Header.Set("Authorization", "Bearer "+token.Token)
	} else if a.key != nil {
		request.Header.Set("Authorization", "SharedKey "+a.account+":"+a.sign(request, query))
	}
	return http.DefaultClient.Do(request)
}

// sign follows the Shared Key scheme: eleven standard headers, the service's own, and the resource.
func (a *azure) sign(request *http.Request, query url.Values) string {
	header, length := request.Header.Get, ""
	if request.ContentLength > 0 {
		length = strconv.FormatInt(request.ContentLength, 10)
	}
	lines := []string{request.Method, "", "", length, header("Content-Md5"), "", "", "", "", "", "", ""}
	for _, name := range []string{"x-ms-blob-type", "x-ms-date", "x-ms-version"} {
		if header(name) != "" {
			lines = append(lines, name+":"+header(name))
		}
	}
	lines = append(lines, "/"+a.account+request.URL.EscapedPath())
	for _, name := range slices.Sorted(maps.Keys(query)) {
		lines = append(lines, name+":"+query.Get(name))
	}
	mac := hmac.New(sha256.New, a.key)
	fmt.Fprint(mac, strings.Join(lines, "\n"))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (*azure) readListing(page io.Reader) (objects []store.Object, marker string, err error) {
	var listing struct {
		XMLName xml.Name `xml:"EnumerationResults"`
		Blobs   []struct {
			Name string
			Size int64  `xml:"Properties>Content-Length"`
			Kind string `xml:"Properties>ResourceType"`
		} `xml:"Blobs>Blob"`
		NextMarker string
	}
	err = xml.NewDecoder(page).Decode(&listing)
	for _, blob := range listing.Blobs {
		if blob.Kind != "directory" {
			objects = append(objects, store.Object{Name: blob.Name, Size: blob.Size})
		}
	}
	return objects, listing.NextMarker, err
}

func (*azure) advice() string {
	return "check that the container exists, AZURE_STORAGE_ACCOUNT, and that its key, the signature or the identity may use it"
}
