package e2e

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	monitoring "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	release "helm.sh/helm/v4/pkg/release/v1/util"
	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/validation"
)

// objects are what the chart renders, by kind and name, as in "Service/sq".
type objects map[string]runtime.Object

// render does what "helm template" does with a file of testdata, and with more values on top.
// It decodes each object strictly, so that an unknown or a repeated key is an error.
func render(t *testing.T, name, file, more string) (objects, error) {
	t.Helper()
	chart, err := loader.Load("../../deploy/helm/submitqueue")
	require.NoError(t, err)
	text, err := os.ReadFile("testdata/chart/" + file)
	require.NoError(t, err)
	given, err := loader.LoadValues(strings.NewReader(string(text) + "\n---\n" + more))
	require.NoError(t, err)
	values, err := util.ToRenderValues(chart, given, common.ReleaseOptions{Name: name, Namespace: "ci", IsInstall: true}, &common.Capabilities{})
	if err != nil {
		return nil, err
	}
	files, err := engine.Engine{}.RenderWithContext(t.Context(), chart, values)
	if err != nil {
		return nil, err
	}

	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(core.AddToScheme, apps.AddToScheme, batch.AddToScheme, policy.AddToScheme, monitoring.AddToScheme)
	require.NoError(t, kinds.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	all := objects{}
	for path, text := range files {
		if !strings.HasSuffix(path, ".yaml") {
			continue
		}
		for _, manifest := range release.SplitManifests(text) {
			object, kind, err := decoder.Decode([]byte(manifest), nil, nil)
			require.NoError(t, err, "%s:\n%s", path, manifest)
			name := object.(meta.Object).GetName()
			assert.Empty(t, validation.IsDNS1123Label(name))
			all[kind.Kind+"/"+name] = object
		}
	}
	return all, nil
}

func mustRender(t *testing.T, file string) objects {
	t.Helper()
	all, err := render(t, "sq", file, "")
	require.NoError(t, err)
	return all
}

// pods returns the template of each workload's pods, by the workload's name.
func (all objects) pods() map[string]core.PodTemplateSpec {
	pods := map[string]core.PodTemplateSpec{}
	for _, object := range all {
		switch o := object.(type) {
		case *apps.Deployment:
			pods[o.Name] = o.Spec.Template
		case *apps.StatefulSet:
			pods[o.Name] = o.Spec.Template
		case *batch.Job:
			pods[o.Name] = o.Spec.Template
		}
	}
	return pods
}

// selected returns the names of the workloads whose pods have those labels.
func (all objects) selected(matchLabels map[string]string) (names []string) {
	for name, pod := range all.pods() {
		if labels.SelectorFromSet(matchLabels).Matches(labels.Set(pod.Labels)) {
			names = append(names, name)
		}
	}
	return names
}

func TestEachSetOfValuesRendersObjectsThatFitTogether(t *testing.T) {
	fleet := []string{
		"ConfigMap/sq-config", "Service/sq", "ConfigMap/sq-migrate", "Job/sq-migrate",
		"Deployment/sq-gateway", "Deployment/sq-orchestrator", "Deployment/sq-runway",
		"PodDisruptionBudget/sq-gateway", "PodDisruptionBudget/sq-orchestrator", "PodDisruptionBudget/sq-runway",
	}
	for file, want := range map[string][]string{
		"single.yaml":     {"ConfigMap/sq-config", "Service/sq", "StatefulSet/sq-server"},
		"fleet.yaml":      slices.Concat(fleet, []string{"Deployment/sq-stovepipe", "PodDisruptionBudget/sq-stovepipe"}),
		"everything.yaml": slices.Concat(fleet, []string{"PodMonitor/sq", "PrometheusRule/sq", "ConfigMap/sq-dashboard"}),
	} {
		t.Run(file, func(t *testing.T) {
			all := mustRender(t, file)
			assert.ElementsMatch(t, want, slices.Collect(maps.Keys(all)))
			for _, object := range all {
				switch o := object.(type) {
				case *apps.Deployment:
					assert.Equal(t, []string{o.Name}, all.selected(o.Spec.Selector.MatchLabels))
				case *apps.StatefulSet:
					assert.Equal(t, []string{o.Name}, all.selected(o.Spec.Selector.MatchLabels))
				case *policy.PodDisruptionBudget:
					assert.Equal(t, []string{o.Name}, all.selected(o.Spec.Selector.MatchLabels))
				case *core.Service:
					assert.Len(t, all.selected(o.Spec.Selector), 1)
				}
			}
			for name, pod := range all.pods() {
				assert.True(t, *pod.Spec.SecurityContext.RunAsNonRoot, name)
				assert.False(t, *pod.Spec.AutomountServiceAccountToken, name)
				assert.Contains(t, all, "ConfigMap/"+pod.Spec.Volumes[0].ConfigMap.Name)
			}
			_, err := render(t, strings.Repeat("long-", 10)+"1", file, "")
			assert.NoError(t, err)
		})
	}
}

func TestEachPodGetsItsOwnSettingsAndSecrets(t *testing.T) {
	all := mustRender(t, "everything.yaml")
	secrets := func(name string) (names []string) {
		for _, volume := range all.pods()[name].Spec.Volumes {
			if volume.Secret != nil {
				names = append(names, volume.Secret.SecretName)
			}
		}
		return names
	}
	assert.Equal(t, []string{"sq.database", "1234"}, secrets("sq-runway"))
	assert.Equal(t, []string{"sq.database", "owner", "1234"}, secrets("sq-migrate"))
	assert.Contains(t, all["ConfigMap/sq-migrate"].(*core.ConfigMap).Data["sq.yaml"], "mysql://owner:")
	config := all["ConfigMap/sq-config"].(*core.ConfigMap).Data["sq.yaml"]
	assert.Contains(t, config, "mysql://sq:")
	assert.Contains(t, config, "{{ not a template }}")

	orchestrator, runway := all.pods()["sq-orchestrator"], all.pods()["sq-runway"]
	assert.Equal(t, "registry.example.com/sq-with-go:1", orchestrator.Spec.Containers[0].Image)
	assert.Equal(t, "registry.example.com/sq:1", runway.Spec.Containers[0].Image)
	assert.Equal(t, [2]string{"large", "small"}, [2]string{orchestrator.Spec.NodeSelector["pool"], runway.Spec.NodeSelector["pool"]})
	assert.Equal(t, core.URISchemeHTTPS, runway.Spec.Containers[0].ReadinessProbe.HTTPGet.Scheme)
	assert.Equal(t, map[string]string{"team": "platform"}, runway.Annotations, "no checksum, since an edit is to restart nothing")
	assert.NotEmpty(t, all["PrometheusRule/sq"].(*monitoring.PrometheusRule).Spec.Groups)

	edited, err := render(t, "sq", "fleet.yaml", "config: {gates: db}")
	require.NoError(t, err)
	assert.NotEqual(t, mustRender(t, "fleet.yaml").pods()["sq-runway"].Annotations, edited.pods()["sq-runway"].Annotations)
}

func TestOffMeansInTheValuesWhatItDoesInTheConfig(t *testing.T) {
	all, err := render(t, "sq", "single.yaml", "config: {gates: off, queues: [{name: main, repo: /app.git, build: {command: make, sandbox: off}}]}")
	require.NoError(t, err)
	config := all["ConfigMap/sq-config"].(*core.ConfigMap).Data["sq.yaml"]
	assert.Contains(t, config, "gates: off\n")
	assert.Contains(t, config, "sandbox: off\n")
}

func TestMistakesInTheValuesAreNamed(t *testing.T) {
	for values, words := range map[string]string{
		`image: ""`:                            "set image",
		"config: {queues: []}":                 "config.queues",
		"config: {tokens: []}":                 "config.tokens or config.login",
		"config: {listen: ':80'}":              "service.port",
		"config: {database: SQLite}":           "set mode to single",
		"monitoring: {enabled: true}":          "monitoring.token",
		"mode: cluster":                        "/mode",
		"replicas: 3":                          "replicas",
		"services: {runway: {replica: 3}}":     "/services/runway/replica",
		"secrets: [{name: a, for: [runaway]}]": "/secrets/0/for/0",
	} {
		_, err := render(t, "sq", "fleet.yaml", values)
		assert.ErrorContains(t, err, words, values)
	}
}
