# Needs no model. `deertrail demo` makes and registers the sample shop; after that:
#   deertrail run examples/sales-report.yaml -i month=2025-07
name: Sales report 销售月报
description: Three queries on the sample shop become a month's report in Word and Excel. It needs no model.
inputSchema:
  type: object
  properties:
    month:
      type: string
      description: A month of 2025, as YYYY-MM
      pattern: "^[0-9]{4}-(0[1-9]|1[0-2])$"
      default: "2025-12"
nodes:
  - {id: start, type: start}

  - id: months
    type: sql_read
    name: Sales by month
    config:
      dataSourceId: ds_sample_shop
      statement: |
        WITH monthly AS (
          SELECT strftime('%Y-%m', o.ordered_on) AS month, COUNT(DISTINCT o.id) AS orders,
                 SUM(i.quantity * i.unit_price_cents) AS cents
          FROM orders o JOIN order_items i ON i.order_id = o.id
          WHERE o.status = 'paid' GROUP BY 1
        )
        SELECT m.month, m.orders, m.cents / 100.0 AS revenue, 1.0 * (m.cents - b.cents) / b.cents AS change
        FROM monthly m LEFT JOIN monthly b ON b.month = strftime('%Y-%m', m.month || '-01', '-1 month')
        WHERE m.month BETWEEN :since AND :month ORDER BY m.month
      parameters:
        since: '{{ inputs.month | date_add(-5, "month") | format_date("%Y-%m") }}'
        month: "{{ inputs.month }}"

  - id: regions
    type: sql_read
    name: Sales by region
    config:
      dataSourceId: ds_sample_shop
      statement: |
        WITH regional AS (
          SELECT r.name_zh, r.name_en,
                 COUNT(DISTINCT CASE WHEN strftime('%Y-%m', o.ordered_on) = :month THEN o.id END) AS orders,
                 SUM(CASE WHEN strftime('%Y-%m', o.ordered_on) = :month THEN i.quantity * i.unit_price_cents ELSE 0 END) AS cents,
                 SUM(CASE WHEN strftime('%Y-%m', o.ordered_on) = :before THEN i.quantity * i.unit_price_cents END) AS before_cents
          FROM orders o JOIN order_items i ON i.order_id = o.id JOIN regions r ON r.id = o.region_id
          WHERE o.status = 'paid' AND strftime('%Y-%m', o.ordered_on) IN (:month, :before) GROUP BY r.id
        )
        SELECT name_zh || ' ' || name_en AS region, orders, cents / 100.0 AS revenue,
               1.0 * cents / SUM(cents) OVER () AS share, 1.0 * (cents - before_cents) / before_cents AS change
        FROM regional ORDER BY cents DESC
      parameters:
        month: "{{ inputs.month }}"
        before: '{{ inputs.month | date_add(-1, "month") | format_date("%Y-%m") }}'

  - id: products
    type: sql_read
    name: Sales by product
    config:
      dataSourceId: ds_sample_shop
      statement: |
        WITH sold AS (
          SELECT p.name_zh, p.name_en, SUM(i.quantity) AS units, SUM(i.quantity * i.unit_price_cents) AS cents
          FROM orders o JOIN order_items i ON i.order_id = o.id JOIN products p ON p.id = i.product_id
          WHERE o.status = 'paid' AND strftime('%Y-%m', o.ordered_on) = :month GROUP BY p.id
        )
        SELECT name_zh, name_en, name_zh || ' ' || name_en AS product, units, cents / 100.0 AS revenue,
               1.0 * cents / SUM(cents) OVER () AS share
        FROM sold ORDER BY cents DESC
      parameters: {month: "{{ inputs.month }}"}

  - id: totals
    type: transform
    name: The month's figures
    config:
      values:
        month: >-
          {{ nodes.products.data.rowCount | is("gt", 0)
             | if(nodes.months.data.rows[-1], "The shop has no sales in that month. Choose a month of 2025." | fail) }}
        region: "{{ nodes.regions.data.rows[0] | default(null) }}"
        product: "{{ nodes.products.data.rows[0] | default(null) }}"
        falling: '{{ nodes.regions.data.rows | where("change", "ne", null) | where("change", "lt", 0) }}'

  - id: check
    type: condition
    name: Did any region fall?
    config:
      branches:
        - port: fell
          when: {left: "{{ nodes.totals.data.falling }}", op: not_empty}

  - id: warning
    type: transform
    name: List the regions that fell
    config:
      format: markdown
      template: |
        以下地区的收入低于上月。These regions earned less than in the month before.

        {{ nodes.totals.data.falling | sort_by("change")
           | each("1. **{{ item.region }}：**{{ item.change | percent(1) }}")
           | join("\n") }}

  - id: all_clear
    type: transform
    name: Say that none did
    config:
      format: markdown
      template: 没有地区出现环比下降。No region shows a fall.

  - id: remark
    type: merge
    config: {strategy: first_success}

  - id: word
    type: document
    name: Word report
    config:
      name: "sales-report-{{ inputs.month }}"
      format: docx
      content: |
        # {{ inputs.month | format_date("%Y年%-m月") }}销售月报

        Monthly sales report, {{ inputs.month | format_date("%B %Y") }}

        ## 要点 Highlights

        - **收入 Revenue：**¥{{ nodes.totals.data.month.revenue | format_number(2) }}，环比 month on month {{ nodes.totals.data.month.change | percent(1) | default("—") }}
        - **订单 Orders：**{{ nodes.totals.data.month.orders | format_number(0) }}，客单价 average order ¥{{ nodes.totals.data.month.revenue | div(nodes.totals.data.month.orders) | format_number(2) }}
        - **收入最高的地区 Top region：**{{ nodes.totals.data.region.region }}，占比 share {{ nodes.totals.data.region.share | percent(1) }}
        - **收入最高的产品 Top product：**{{ nodes.totals.data.product.product }}，占比 share {{ nodes.totals.data.product.share | percent(1) }}

        ## 需要关注 Needs attention

        {{ nodes.remark.data.text | raw }}

        ## 各地区 Regions

        {{ nodes.regions.data.rows | table([
             {"key": "region", "title": "地区 Region"},
             {"key": "orders", "title": "订单 Orders", "format": "#,##0"},
             {"key": "revenue", "title": "收入 Revenue", "format": "¥#,##0.00"},
             {"key": "share", "title": "占比 Share", "format": "0.0%"},
             {"key": "change", "title": "环比 Change", "format": "0.0%"}]) }}

        ## 月度趋势 Recent months

        {{ nodes.months.data.rows | table([
             {"key": "month", "title": "月份 Month", "format": "text"},
             {"key": "orders", "title": "订单 Orders", "format": "#,##0"},
             {"key": "revenue", "title": "收入 Revenue", "format": "¥#,##0.00"},
             {"key": "change", "title": "环比 Change", "format": "0.0%"}]) }}

        ## 各产品 Products

        {{ nodes.products.data.rows | table([
             {"key": "product", "title": "产品 Product"},
             {"key": "units", "title": "销量 Units", "format": "#,##0"},
             {"key": "revenue", "title": "收入 Revenue", "format": "¥#,##0.00"},
             {"key": "share", "title": "占比 Share", "format": "0.0%"}]) }}

        ## 说明 Notes

        - 数据来自虚构的示例商店。The figures come from a made-up sample shop.
        - 收入按下单日期统计，不含已退款订单。Revenue is counted by order date, without refunded orders.
        - 环比是与上月收入相比的变化。Change compares revenue with that of the month before.

  - id: excel
    type: document
    name: Excel sheet
    config:
      name: "sales-by-product-{{ inputs.month }}"
      format: xlsx
      content: "{{ nodes.products.data.rows }}"
      columns:
        - {key: name_zh, title: 产品}
        - {key: name_en, title: Product}
        - {key: units, title: 销量 Units, format: "#,##0"}
        - {key: revenue, title: 收入 Revenue, format: "¥#,##0.00"}
        - {key: share, title: 占比 Share, format: "0.0%"}

  - id: result
    type: output
    config:
      values:
        revenue: "{{ nodes.totals.data.month.revenue }}"
        change: '{{ nodes.totals.data.month.change | percent(1) | default(null) }}'
        fallingRegions: '{{ nodes.totals.data.falling | pluck("region") }}'
        report: "{{ nodes.word.data }}"
        sheet: "{{ nodes.excel.data }}"
edges:
  - {source: start, target: months}
  - {source: start, target: regions}
  - {source: start, target: products}
  - {source: months, target: totals}
  - {source: regions, target: totals}
  - {source: products, target: totals}
  - {source: totals, target: check}
  - {source: check, sourcePort: fell, target: warning}
  - {source: check, sourcePort: else, target: all_clear}
  - {source: warning, target: remark}
  - {source: all_clear, target: remark}
  - {source: remark, target: word}
  - {source: totals, target: excel}
  - {source: word, target: result}
  - {source: excel, target: result}
