_min_copier_version: "9.19.1"
_subdirectory: template
_envops:
  keep_trailing_newline: true
  trim_blocks: true
  lstrip_blocks: true
  undefined: jinja2.StrictUndefined

# The user's files.
_skip_if_exists:
  - /answers.yml
  - /ops/**
  - /src/*/__init__.py
  # A README that was there before the first rendering.
  - '{{ "/README.md" if is_new }}'

_exclude:
  - __pycache__
  # An update deletes what the old template rendered and the new one does not, even if skipped.
  # Hiding the user's files from its rendering of the old template keeps them through a rename.
  - |
    {% if _copier_operation == "update" and "_commit" in _copier_conf.data %}
    /ops/**
    /src/*/__init__.py
    {% endif %}
  # The same keeps what earlier releases rendered and this one does not, since it may have been
  # edited. The next `make` sorts those files out: tools/migrate.py lists them too.
  - /benchmarks
  - /cmake
  - /csrc
  - /src/*/_runtime
  - /tests/harness
  - /tools
  - /_opsmith/csrc/opsmith/derived/axes.h
  - /_opsmith/csrc/opsmith/derived/grid.h
  - /_opsmith/csrc/opsmith/derived/long_sums.h
  - /_opsmith/csrc/opsmith/derived/loop.h
  - /_opsmith/csrc/opsmith/derived/memory.h
  - /_opsmith/csrc/opsmith/derived/sum_over.h
  - /_opsmith/csrc/opsmith/derived/sums.h
  - /_opsmith/tools/plan_rows.py

_message_after_copy: |

  Your op is ready. Next:

      cd {{ _copier_conf.dst_path }}
      make test

  Then write its maths in ops/{{ op_name | trim }}/, in C++ and in reference.py.

_message_after_update: |

  The glue is up to date. answers.yml, ops/ and your package's __init__.py were not touched.
  Generated files that have moved or gone are still in their old places, with your edits.

  Run `make test`. It deletes those that you never edited, and says where each edit has gone.

# Copier silently replaces a stored answer that fails its validator or is not among its choices.
# So choices are offered only where there is no answer yet, validators only help at a prompt, and
# `ops`, at the end, does the real checking.

# Never stored. It comes first, since Copier's own errors for these values name no fix.
checked:
  type: str
  when: false
  default: >-
    {% from "macros/project.jinja" import check_given %}
    {{- check_given(_copier_conf.data) }}

format:
  type: int
  ask: false
  default: >-
    {% from "macros/defaults.jinja" import newest_format %}
    {{- newest_format }}

op_name:
  type: str
  help: The op's name, in snake_case
  validator: >-
    {% from "macros/names.jinja" import check_snake_case %}
    {{ check_snake_case(op_name | trim, "op_name") if not _copier_conf.defaults }}

pattern:
  type: str
  help: How its kernel is written
  default: >-
    {% from "macros/defaults.jinja" import default_of %}
    {{- default_of("pattern", format) }}
  choices: |
    {% if pattern is defined %}[]{% else %}
    {% from "macros/tables/patterns.jinja" import patterns %}
    {% for name, row in patterns.items() %}
    "{{ name }}: {{ row.help }}": {{ name }}
    {% endfor %}
    {% endif %}

signature:
  type: str
  help: Its PyTorch schema, such as (Tensor x, float eps=1e-5) -> Tensor. Blank for tensors only
  default: ""
  validator: >-
    {% from "macros/signature.jinja" import parse_signature %}
    {% set _ = parse_signature(signature) if signature | trim and not _copier_conf.defaults %}

arity:
  type: yaml
  multiline: false
  help: How many tensors it takes
  when: "{{ not signature | trim }}"
  default: "{{ 'null' if signature | trim else 1 }}"

kernel:
  type: str
  help: What the kernel is handed
  default: >-
    {% from "macros/defaults.jinja" import default_of %}
    {{- default_of("kernel", format) }}
  choices: |
    {% if kernel is defined %}[]{% else %}
    "strided: tensors as they come, with no copy": strided
    "contiguous: dense tensors, copied where they are not": contiguous
    {% endif %}

layout:
  type: str
  help: The memory order that the kernel walks and that outputs have
  default: >-
    {% from "macros/defaults.jinja" import default_layout %}
    {{- default_layout(kernel, format) }}
  choices: |
    {% if layout is defined %}[]{% else %}
    {% if kernel | trim | lower != 'contiguous' %}
    "auto: that of the inputs": auto
    {% endif %}
    "NCHW: row-major": NCHW
    "NHWC: channels-last": NHWC
    {% endif %}

# The rest are stored but not asked. Give them with -d or in answers.yml.

tensors:
  type: yaml
  ask: false
  default: {}

sizes:
  type: yaml
  ask: false
  default: {}

requires:
  type: yaml
  ask: false
  default: []

along:
  type: yaml
  ask: false
  default: []

states:
  type: yaml
  ask: false
  default: {}

reverse:
  type: yaml  # a bool, or the name of an argument
  ask: false
  default: false

over:
  type: str
  ask: false
  default: ""

sum_over:
  type: str
  ask: false
  default: ""

sums:
  type: yaml
  ask: false
  default: {}

specialize:
  type: yaml
  ask: false
  default: {}

aten:
  type: yaml  # as a bool, any typo would be true
  ask: false
  default: false

dtypes:
  type: yaml
  ask: false
  default: >-
    {% from "macros/defaults.jinja" import default_of %}
    {{- default_of("dtypes", format) }}

autocast:
  type: str
  ask: false
  default: >-
    {% from "macros/defaults.jinja" import default_of %}
    {{- default_of("autocast", format) }}

more_ops:
  type: yaml
  ask: false
  default: {}

package_name:
  type: str
  ask: false
  default: "{{ op_name | trim }}_ops"

description:
  type: str
  ask: false
  default: Custom PyTorch operators

author:
  type: str
  ask: false
  default: ""

license:
  type: str
  ask: false
  default: ""

# Computed from the answers, and never stored.

ops:
  type: json
  when: false
  default: >-
    {% from "macros/project.jinja" import parse_project %}
    {{ parse_project(
      dict(format=format, op_name=op_name, pattern=pattern, signature=signature, arity=arity,
           kernel=kernel, layout=layout, tensors=tensors, sizes=sizes, requires=requires,
           along=along, states=states, reverse=reverse, over=over, sum_over=sum_over, sums=sums,
           specialize=specialize, dtypes=dtypes, autocast=autocast, aten=aten, more_ops=more_ops,
           package_name=package_name, description=description, author=author, license=license),
      _copier_conf.dst_path) }}

# The pages of docs/ that a repo carries.
pages:
  type: yaml
  when: false
  default: [answers, benchmark, building, custom, existing-project, gather-scatter,
            gather-scatter-speed, layouts, maths, pointwise, rowwise, scan, shipping, testing,
            updating]

is_new:
  type: bool
  when: false
  default: >-
    {% from "macros/destination.jinja" import is_rendered %}
    {{- not is_rendered(_copier_conf.dst_path) | from_json }}

package:
  type: str
  when: false
  default: "{{ package_name | trim }}"
