import { Inbox } from "lucide-react";
import { Link } from "wouter";
import { useInbox } from "@/api/queries";
import { t } from "@/i18n";
import { useTitle } from "@/lib/hooks";
import { QuestionForm } from "@/runs/QuestionForm";
import { Page, Paged } from "@/ui/Page";
import { Empty } from "@/ui/States";
import { Time } from "@/ui/Time";

export default function InboxPage() {
  useTitle(t("Inbox"));
  return (
    <Page title={t("Inbox")} text={t("Runs that are waiting for your answer.")}>
      <Paged
        pages={useInbox()}
        empty={
          <Empty
            icon={Inbox}
            title={t("Nothing is waiting for you")}
            text={t("When a run needs your approval or input, it shows up here.")}
          />
        }
      >
        {(questions) =>
          questions.map((question) => (
            <article key={question.resumeToken} className="sheet padded stack inbox-item">
              <header className="row">
                <h2 className="ellipsis">{question.workflowName}</h2>
                <span className="faint fine grow">
                  <Time at={question.createdAt} />
                </span>
                <Link className="link fine" to={`/runs/${question.runId}`}>
                  {t("Open the run")}
                </Link>
              </header>
              <QuestionForm runId={question.runId} question={question} />
            </article>
          ))
        }
      </Paged>
    </Page>
  );
}
