package kubernetes_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/transport"

	"github.com/credfresh/credfresh/examples/kubernetes"
	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/tokensource"
)

func configMaps(t *testing.T, config *rest.Config) dynamic.ResourceInterface {
	client, err := dynamic.NewForConfig(config)
	require.NoError(t, err)
	return client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).Namespace("default")
}

func create(maps dynamic.ResourceInterface, label string) func(context.Context) error {
	return func(ctx context.Context) error {
		var object unstructured.Unstructured
		object.SetGroupVersionKind(schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"})
		object.SetName(strings.ToLower(rand.Text()))
		object.SetLabels(map[string]string{label: "true"})
		_, err := maps.Create(ctx, &object, metav1.CreateOptions{})
		return err
	}
}

// newInformer opens a new watch every 2 seconds, so that it needs many tokens.
func newInformer(maps dynamic.ResourceInterface, label string) cache.SharedInformer {
	return cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = label
			return maps.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector, options.TimeoutSeconds = label, new(int64(2))
			return maps.Watch(ctx, options)
		},
	}, &unstructured.Unstructured{}, 0)
}

func TestAgainstARealAPIServer(t *testing.T) {
	c := startCluster(t)

	t.Run("credfresh", func(t *testing.T) {
		t.Parallel()
		login, config := c.newLogin(), c.config()
		tokens := tokensource.New(login, tokensource.WithLogger(slog.New(slog.DiscardHandler)))
		defer tokens.Close()
		kubernetes.UseTokens(config, tokens)
		maps := configMaps(t, config)
		informer, stopped := newInformer(maps, "ours"), make(chan error, 1)
		go func() { stopped <- kubernetes.Run(t.Context(), informer, tokens, time.Second) }()

		require.Empty(t, interop.Work(t, 4*lifetime, login.revoke, create(maps, "ours")))
		assert.False(t, login.spoil.Load())
		assert.Eventually(t, func() bool { return len(informer.GetStore().List()) == interop.Operations }, time.Minute, 50*time.Millisecond)
		require.Empty(t, stopped)

		login.LogOut()
		var expired *tokensource.ExpiredTokenError
		require.ErrorAs(t, <-stopped, &expired)
		assert.Equal(t, "log in again", expired.Hint)
		interop.AwaitEndedLogin(t, func() {}, create(maps, "ours"), "log in again")
	})

	t.Run("client-go's own token source", func(t *testing.T) {
		t.Parallel()
		login, config := c.newLogin(), c.config()
		config.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedTokenSource(oauth2Source{login})))
		for _, err := range interop.Work(t, 4*lifetime, login.revoke, create(configMaps(t, config), "theirs")) {
			require.True(t, apierrors.IsUnauthorized(err), "%v", err)
		}
		assert.False(t, login.spoil.Load())
	})
}

type oauth2Source struct{ *login }

func (s oauth2Source) Token() (*oauth2.Token, error) {
	token, err := s.login.Token(context.Background())
	return &oauth2.Token{AccessToken: token.Value, Expiry: token.Expiry}, err
}
