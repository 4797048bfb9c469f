package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	client, err := azureContainer(root.Bucket, &container.ClientOptions{ClientOptions: policy.ClientOptions{Retry: policy.RetryOptions{MaxRetries: -1}}})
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
		client, err := container.NewClientFromConnectionString(strings.TrimSpace(text), name, options)
		if err != nil {
			return nil, errors.New("AZURE_STORAGE_CONNECTION_STRING lacks the account or a valid key; copy it again")
		}
		return client, nil
	}
	service := azureblob.NewDefaultServiceURLOptions()
	service.AccountName = cmp.Or(service.AccountName, os.Getenv("AZURE_STORAGE_ACCOUNT_NAME"))
	if service.AccountName == "" {
		return nil, errors.New("no account is named; set AZURE_STORAGE_ACCOUNT, or AZURE_STORAGE_CONNECTION_STRING")
	}
	signature := strings.TrimPrefix(service.SASToken, "?")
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
	return container.NewClient(address, azureLogin{identity}, options)
}

func answerOfAzure(err error) error {
	if response, is := errors.AsType[*azcore.ResponseError](err); is {
		return &refusal{status: response.StatusCode, code: response.ErrorCode}
	}
	return nil
}

// azureLogin tells a lack of credentials from a failure that may pass.
type azureLogin struct{ source azcore.TokenCredential }

func (l azureLogin) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := l.source.GetToken(ctx, options)
	if err != nil {
		return token, noCredentials(err)
	}
	return token, nil
}
