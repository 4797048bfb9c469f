package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob/azureblob"

	"tap-mysql/internal/store"
)

func openAzure(root store.Root) (store.Client, error) {
	client, err := azureContainer(root.Bucket, &container.ClientOptions{ClientOptions: policy.ClientOptions{
		Retry: policy.RetryOptions{MaxRetries: -1}, PerCallPolicies: []policy.Policy{azureReceipt{}},
	}})
	if err != nil {
		return nil, err
	}
	bucket, err := azureblob.OpenBucket(context.Background(), client, nil)
	return &blobBucket{
		bucket:    bucket,
		answer:    answerOfAzure,
		respelled: `"#%?\`,
		advice:    "check that the container exists, the account's name, and that its key, the signature or the identity may use it",
	}, err
}

// azureContainer logs in with the variables that Azure's own command line reads. No error quotes them.
func azureContainer(name string, options *container.ClientOptions) (*container.Client, error) {
	if text := os.Getenv("AZURE_STORAGE_CONNECTION_STRING"); text != "" {
		client, err := container.NewClientFromConnectionString(tidyConnectionString(text), name, options)
		if err != nil {
			return nil, errors.New("AZURE_STORAGE_CONNECTION_STRING needs AccountName with a valid AccountKey, or BlobEndpoint with SharedAccessSignature; copy it again")
		}
		return client, nil
	}
	service := azureblob.NewDefaultServiceURLOptions()
	service.AccountName = cmp.Or(service.AccountName, os.Getenv("AZURE_STORAGE_ACCOUNT_NAME"))
	if service.AccountName == "" {
		return nil, errors.New("no account is named; set AZURE_STORAGE_ACCOUNT, or AZURE_STORAGE_CONNECTION_STRING")
	}
	signature := tidySignature(service.SASToken)
	service.SASToken = ""
	account, err := azureblob.NewServiceURL(service)
	if err != nil {
		return nil, fmt.Errorf("%w; check AZURE_STORAGE_ACCOUNT, or set AZURE_STORAGE_CONNECTION_STRING", err)
	}
	address := string(account) + "/" + name
	if key := cmp.Or(os.Getenv("AZURE_STORAGE_KEY"), os.Getenv("AZURE_STORAGE_ACCOUNT_KEY")); key != "" {
		credential, err := container.NewSharedKeyCredential(service.AccountName, key)
		if err != nil {
			return nil, errors.New("AZURE_STORAGE_KEY is not base64; copy it again")
		}
		return container.NewClientWithSharedKeyCredential(address, credential, options)
	} else if signature != "" {
		return container.NewClientWithNoCredential(address+"?"+signature, options)
	}
	identity, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, noCredentials(err)
	}
	return container.NewClient(address, &azureLogin{source: identity}, options)
}

// padding is what a copy, or a file of variables, leaves around a value.
const padding = " \t\r\n\"'"

// tidyConnectionString is needed because the SDK skips a field whose name is not exact. Without BlobEndpoint it would go to another host.
func tidyConnectionString(text string) string {
	var fields []string
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ';' || r == '\n' }) {
		name, value, _ := strings.Cut(field, "=")
		name, value = strings.Trim(name, padding), strings.Trim(value, padding)
		if strings.EqualFold(name, "SharedAccessSignature") {
			value = tidySignature(value)
		}
		for _, known := range []string{"DefaultEndpointsProtocol", "AccountName", "AccountKey", "EndpointSuffix", "BlobEndpoint", "SharedAccessSignature"} {
			if strings.EqualFold(name, known) && value != "" {
				fields = append(fields, known+"="+value)
			}
		}
	}
	return strings.Join(fields, ";")
}

// tidySignature also takes the whole URL, which the portal shows beside the token.
func tidySignature(text string) string {
	return strings.Trim(text[strings.IndexByte(text, '?')+1:], padding)
}

// azureReceipt refuses a success that is not Azure's, in which blob would follow a nil pointer.
type azureReceipt struct{}

func (azureReceipt) Do(request *policy.Request) (*http.Response, error) {
	response, err := request.Next()
	if err == nil && response.StatusCode/100 == 2 && response.Header.Get("X-Ms-Request-Id") == "" {
		_ = response.Body.Close()
		return nil, errNoStore
	}
	return response, err
}

func answerOfAzure(err error) error {
	if response, is := errors.AsType[*azcore.ResponseError](err); is {
		return &refusal{status: response.StatusCode, code: response.ErrorCode, isOfAbsentObject: response.ErrorCode == "BlobNotFound"}
	}
	return nil
}

type azureLogin struct {
	source azcore.TokenCredential
	login  login
}

func (l *azureLogin) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := l.source.GetToken(ctx, options)
	return token, l.login.note(err)
}
